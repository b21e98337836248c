#pragma once

#include "core/support/table.h"

#include <string>
#include <vector>

/// Everything a run knows about its graphs: plain rows that refer to each other by Id (0 is "none").
namespace fusescope::ir {

using NodeId = Id; ///< One node through all passes and plans; a row of Program::nodes.
using VersionId = Id;
using ValueId = Id;
using TypeId = Id;
using GraphId = Id;
using PassId = Id;
using PlanId = Id;
using GroupId = Id;
using GuardId = Id;
using ModuleId = Id;
using SourceId = Id;
using LocationId = Id;

/// What never changes about a node.
struct NodeIdentity {
    /// The nodes it was made from, all older than it: the call it was inlined from, the node it copies
    /// or replaces, a group's members, a guard's group, a backward node's forward node.
    std::vector<NodeId> origins;
    LocationId location = 0; ///< The innermost frame of its Python stack.
    ModuleId module = 0;     ///< 0 for nodes that the executor made up.
    bool operator==(const NodeIdentity&) const = default;
};

struct Attribute {
    std::string name;
    std::string value; ///< As PyTorch prints it; strings keep their quotes.
    bool operator==(const Attribute&) const = default;
};

struct Output {
    ValueId value = 0;
    TypeId type = 0;
    bool operator==(const Output&) const = default;
};

/// A node as some passes saw it. Passes that leave it alone share the version.
///
/// A block's inputs are the outputs of a leading `prim::Param` node, and its results are the inputs of a
/// trailing `prim::Return`; each is left out when it would be empty.
struct Node {
    NodeId id = 0;
    NodeId parent = 0; ///< The node whose block holds this one; 0 at the top.
    int block = 0;     ///< Which of the parent's blocks.
    std::string kind;
    std::vector<Attribute> attributes;
    std::vector<ValueId> inputs;
    std::vector<Output> outputs;
    /// One entry for each block: empty for those of `prim::If` and `prim::Loop`, or the attribute's name
    /// for a nested graph ("Subgraph", "ReverseSubgraph"), whose Param stands for this node's inputs.
    std::vector<std::string> blocks;
    bool operator==(const Node&) const = default;
};

/// A whole graph: its nodes in program order, each followed by the contents of its blocks.
using Snapshot = std::vector<VersionId>;

enum class PlanKind {
    Top, ///< A TorchScript method's own.
    Fallback,
    Forward,
    Backward,
    Fork,
    Function,
    Frame, ///< One graph that Dynamo made of a Python frame.
    Eager, ///< A frame that Dynamo made no graph of, so that it runs as Python. It has no passes.
    Step,  ///< The eager ops of one kind of step, with the compiled graphs between them.
    StepBackward,
};

/// One compiler's work on one graph. A run has any number of roots, which have no parent.
struct Plan {
    PlanKind kind = PlanKind::Top;
    PlanId parent = 0;
    /// In the parent plan: a fallback's `prim::If`, the `prim::DifferentiableGraph` or the `prim::fork`.
    NodeId owner = 0;
    int depthLeft = 0; ///< Specializations that this plan and its fallbacks may still make.
    std::string name;  ///< The function's, where a run has several roots.
    LocationId location = 0;
    /// Dynamo's compile id is "frame/recompilation". Plans with the same `frame` are of the same code.
    int frame = 0;
    int recompilation = 0;
    Id call = 0; ///< The call that compiled it.
    std::int64_t compileNs = 0;
    std::string error;         ///< Why the compiler gave up on it.
    LocationId calledFrom = 0; ///< The stack that called its function, without Dynamo's own frames.
    bool operator==(const Plan&) const = default;
};

/// Marks the passes that are more than a step on the way.
enum class Stage {
    Step,
    Saved,     ///< As loaded, with calls not yet inlined. Plan 1 only.
    Inlined,   ///< Plan 1 only.
    Profiling, ///< What the profiling calls ran.
    Profiled,  ///< The same, with the types they saw. Optimization starts here.
    Optimized, ///< What later calls ran.
    Dynamo,    ///< As Dynamo traced it.
    Autograd,  ///< In ATen's ops, as AOTAutograd handed it on.
    Scheduled, ///< Inductor's loops before it fuses them.
    Eager,     ///< The ops of a step, as they ran.
};

/// A plan's passes are in order of Id; those of different plans interleave.
struct Pass {
    PlanId plan = 0;
    std::string name;
    Stage stage = Stage::Step;
    GraphId graph = 0; ///< The same as the previous pass's when nothing changed.
    Id call = 0;       ///< The call during which it ran.
    std::int64_t durationNs = 0;
    bool operator==(const Pass&) const = default;
};

/// Why a guard of Dynamo's failed, where its expression does not tell.
enum class GuardCause {
    Unknown,
    Instance,    ///< The call was on another module of the same class.
    NewClass,    ///< A class of the same name was defined again.
    Specialized, ///< The size or number was symbolic, and the guard's line needed it exact.
    Closure,     ///< It is on a variable that the function took from the one around it.
};

/// What a plan assumes. TorchScript's is a node with the `prim::If` that it feeds, whose block 0 is the fast
/// path and block 1 the fallback. Dynamo's is an expression, and has no node.
struct Guard {
    PlanId plan = 0;
    NodeId node = 0;
    NodeId branch = 0;
    std::string kind;
    std::vector<std::string> expected; ///< One tensor type for each of the node's inputs.
    PlanId fallback = 0;
    std::string expression;
    LocationId location = 0;
    GuardCause cause = GuardCause::Unknown;
    bool operator==(const Guard&) const = default;
};

/// Where Dynamo stopped tracing and let Python run.
struct GraphBreak {
    PlanId plan = 0;    ///< The one that it ended.
    PlanId resumed = 0; ///< The one that goes on after it, if any does.
    LocationId location = 0;
    std::string kind;       ///< Dynamo's name for the cause.
    std::string detail;     ///< Dynamo's explanation and hints.
    bool skipsRest = false; ///< Dynamo made no function to go on in, so the rest of this one runs as Python.
    bool operator==(const GraphBreak&) const = default;
};

enum class CompileStage { Tracing, Autograd, Inductor, Triton, Cpp, Autotuning, GraphRecording, Backend };

/// By PyTorch's own timers. A frame's plan has the time of its parts and backward graphs too.
struct CompileTime {
    PlanId plan = 0; ///< 0 for the functions in which Dynamo found nothing to compile.
    Id call = 0;
    CompileStage stage = CompileStage::Tracing;
    std::int64_t ns = 0;
    bool operator==(const CompileTime&) const = default;
};

/// One of the things that a cache's key is a hash of.
struct CachePart {
    std::string name; ///< As PyTorch has it: "inductor_config[epilogue_fusion]".
    std::string hash;
    std::string value; ///< Its start, if it is long.
    bool operator==(const CachePart&) const = default;
};

enum class Cache { Autograd, Inductor };
/// Ignored: the cache had the key, and Fusescope had the graph compiled anyway, to see its passes.
enum class CacheResult { Hit, Ignored, Miss, Bypass };

struct CacheLookup {
    PlanId plan = 0; ///< The frame's.
    Cache cache = Cache::Autograd;
    bool backward = false;
    CacheResult result = CacheResult::Miss;
    std::string key;
    std::string reason; ///< Of a bypass, in PyTorch's words.
    std::vector<Id> parts;
    std::vector<Id>
        nearest; ///< For a miss, the parts of an entry for the same graph that the cache did have.
    bool operator==(const CacheLookup&) const = default;
};

enum class Language { Cuda, Triton, Cpp };

/// A fusion group. Its members are in its node's block, in its plan's Optimized pass.
struct Group {
    PlanId plan = 0;
    NodeId node = 0;
    GuardId guard = 0;
    Id call = 0;                  ///< The call that compiled it.
    std::vector<std::string> ops; ///< Its `aten::` nodes' kinds, in order.
    std::string kernel;           ///< Not unique among groups.
    std::string loopNest;
    std::string source;
    std::string grid; ///< As NNC prints it: "2", or an expression of the sizes in a dynamic group.
    std::string block;
    std::string error; ///< Why there is no source, if there is none.
    Language language = Language::Cuda;
    std::int64_t bytesRead = 0; ///< As the compiler counts them. 0 where it does not.
    std::int64_t bytesWritten = 0;
    bool operator==(const Group&) const = default;
};

/// A group's source as it was compiled for one architecture, and one choice of block sizes.
struct KernelBuild {
    GroupId group = 0;
    std::string architecture; ///< "sm_90"
    std::string ptx;
    int registers = 0;
    int spillBytes = 0;
    std::string error;
    std::string configuration; ///< "XBLOCK=128, 4 warps"
    int sharedBytes = 0;
    std::vector<Attribute> stages; ///< The other forms that it took, by name: "ttir", "ttgir", "sass".
    bool operator==(const KernelBuild&) const = default;
};

/// Why the fuser left a node of a plan's Optimized pass outside every group, or apart from another.
struct Refusal {
    PlanId plan = 0;
    NodeId node = 0;
    /// "in-place", "unsupported-op", "unsupported-type", "never-profiled", "unknown-shapes", "not-constant",
    /// "alone", "control-flow", "aliasing", "device", "needs-grad" or "depth-exhausted".
    std::string reason;
    std::string detail;     ///< A sentence for the user.
    NodeId other = 0;       ///< The node that it was kept apart from.
    std::int64_t bytes = 0; ///< What passes between the two through memory.
    bool operator==(const Refusal&) const = default;
};

/// Saved for backward by a forward graph, computed again by its backward graph, or a buffer of Inductor's.
enum class TensorRole { Saved, Recomputed, Buffer };

struct PlanTensor {
    PlanId plan = 0;
    TensorRole role = TensorRole::Buffer;
    std::string name;
    std::int64_t bytes = 0; ///< With the sizes that the plan was compiled for.
    NodeId node = 0;        ///< The op whose result it is.
    NodeId writer = 0;      ///< A buffer's kernel or library call.
    Id reuses = 0;          ///< The buffer whose memory this one takes over.
    bool operator==(const PlanTensor&) const = default;
};

/// A node that stands for something that a step ran outside every other plan.
struct StepNode {
    NodeId node = 0;
    bool isGraph = false; ///< A run of a compiled graph, and not an eager op.
    bool inCompiledCall = false;
    bool operator==(const StepNode&) const = default;
};

/// Module 1 is the model itself.
struct Module {
    ModuleId parent = 0;
    std::string name;            ///< Its attribute in the parent: "conv1", "0". Empty for the model.
    std::string type;            ///< "Conv2d"
    std::int64_t parameters = 0; ///< Elements in its own parameters, not its children's.
    bool training = false;
    bool operator==(const Module&) const = default;
};

enum class SourceKind {
    Saved,      ///< Python text kept in the model's file: one function of a scripted model.
    Disk,       ///< A traced model keeps no text; this is the file as it was at capture.
    Serialized, ///< The TorchScript code in the model's file, where the Python cannot be had.
    Missing,    ///< Only the path is known.
};

struct Source {
    SourceKind kind = SourceKind::Saved;
    std::string path;
    int firstLine = 1; ///< The number, in the file, of the text's first line.
    std::string text;
    bool operator==(const Source&) const = default;
};

/// A frame of a Python stack.
struct Location {
    LocationId caller = 0;
    SourceId source = 0;
    int line = 0;
    std::string function;
    bool operator==(const Location&) const = default;
};

struct Program {
    Table<NodeIdentity> nodes;
    Table<Node> versions;
    Table<std::string> values; ///< Names, without the "%". Unique in the run, and stable across passes.
    Table<std::string> types;  ///< As PyTorch prints them.
    Table<Snapshot> graphs;
    Table<Plan> plans;
    Table<Pass> passes;
    Table<Guard> guards;
    Table<GraphBreak> breaks;
    Table<CompileTime> compileTimes;
    Table<CachePart> cacheParts;
    Table<CacheLookup> cacheLookups;
    Table<Group> groups;
    Table<KernelBuild> builds;
    Table<Refusal> refusals;
    Table<PlanTensor> tensors;
    Table<StepNode> stepNodes;
    Table<Module> modules;
    Table<Source> sources;
    Table<Location> locations;
    bool operator==(const Program&) const = default;
};

} // namespace fusescope::ir
