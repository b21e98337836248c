#include "tests/support/program_builder.h"

#include "core/support/text.h"

namespace fusescope::testing {
namespace {

const std::string matrix = "Float(2, 4, strides=[4, 1], requires_grad=0, device=cuda:0)";

const std::string inputs = "    self : __torch__.Model, x = prim::Param\n";

const std::string guardedGroup = inputs + R"(
    #check checked, ok : bool = prim::TypeCheck[types=[)" +
                                 matrix + R"(]](x) from group
    #if result = prim::If(ok) from group
      block:
        #group fused : )" + matrix +
                                 R"( = prim::TensorExprGroup(checked)
          Subgraph:
            gx : )" + matrix + R"( = prim::Param
            one : int = prim::Constant[value=1]
            sin : )" + matrix + R"( = aten::sin(gx)
            add : )" + matrix + R"( = aten::add(sin, gx, one)
            prim::Return(add)
        prim::Return(fused)
      block:
)";

const std::string fallbackBody = R"(
            fx = prim::Param
            one2 : int = prim::Constant[value=1] from one
            sin2 = aten::sin(fx) @block at model.py:7 from sin
            add2 = aten::add(sin2, fx, one2) @block at model.py:8 from add
            prim::Return(add2)
)";

const std::string ending = R"(
        prim::Return(unfused)
    relu = aten::relu_(result)
    prim::Return(relu)
)";

} // namespace

ProgramBuilder fusedProgram() {
    ProgramBuilder built;
    built.pass("Saved", inputs + R"(
    block : __torch__.Block = prim::GetAttr[name="block"](self) @
    call = prim::CallMethod[name="forward"](block, x) @ at model.py:14
    relu = aten::relu_(call) @ at model.py:15
    prim::Return(relu))",
               ir::Stage::Saved);
    built.pass("Inlined", inputs + R"(
    one : int = prim::Constant[value=1] @block from call
    sin = aten::sin(x) @block at model.py:7 at model.py:14 from call
    add = aten::add(sin, x, one) @block at model.py:8 at model.py:14 from call
    relu = aten::relu_(add)
    prim::Return(relu))",
               ir::Stage::Inlined);
    const std::string profiled = inputs + R"(
    one : int = prim::Constant[value=1]
    px = prim::profile[profiled_type=)" +
                                 matrix + R"(](x)
    sin = aten::sin(px)
    psin = prim::profile[profiled_type=)" +
                                 matrix + R"(](sin)
    add = aten::add(psin, x, one)
    relu = aten::relu_(add)
    prim::Return(relu))";
    built.pass("Profiled", profiled, ir::Stage::Profiled);
    built.pass("ConstantPropagation", profiled);

    // The group must exist before the nodes that name it as their origin.
    built.declare("group", {built.node("sin"), built.node("add")});
    built.pass("FuseTensorExprs",
               guardedGroup + "        #fallback unfused = prim::FallbackGraph(x)\n          Subgraph:" +
                   fallbackBody + ending);
    built.pass("Optimized",
               guardedGroup + R"(
        function : Function = prim::Constant[name="fallback_function", fallback=1] from fallback
        called : (Tensor) = prim::CallFunction(function, x) from fallback
        unfused = prim::TupleUnpack(called) from fallback)" +
                   ending,
               ir::Stage::Optimized);

    ir::Program& program = built.program;
    const ir::PlanId fallback = program.plans.add({ir::PlanKind::Fallback, 1, built.node("if"), 1});
    built.pass("Profiling", fallbackBody, ir::Stage::Profiling, fallback);
    program.guards.add({1, built.node("check"), built.node("if"), "prim::TypeCheck", {matrix}, fallback});
    program.groups.add({.plan = 1,
                        .node = built.node("group"),
                        .guard = 1,
                        .call = 2,
                        .ops = {"aten::sin", "aten::add"},
                        .kernel = "fused_sin_add"});
    program.modules[built.module("block")].type = "Block";
    return built;
}

ProgramBuilder unrolledLstm(int nodes) {
    // "$" is the step's number and "^" the previous step's.
    constexpr std::string_view step = R"(
    at$ : int = prim::Constant[value=$] @
    x$ : Float(8, 32) = aten::select(xs, zero, at$) @
    wi$ = prim::GetAttr[name="weight_ih"](self) @
    wh$ = prim::GetAttr[name="weight_hh"](self) @
    a$ : Float(8, 128) = aten::linear(x$, wi$) @
    b$ : Float(8, 128) = aten::linear(h^, wh$) @
    gates$ : Float(8, 128) = aten::add(a$, b$) @
    parts$ : Tensor[] = aten::chunk(gates$) @
    i$, f$, g$, o$ = prim::ListUnpack(parts$) @
    si$ : Float(8, 32) = aten::sigmoid(i$) @
    sf$ : Float(8, 32) = aten::sigmoid(f$) @
    tg$ : Float(8, 32) = aten::tanh(g$) @
    so$ : Float(8, 32) = aten::sigmoid(o$) @
    kept$ : Float(8, 32) = aten::mul(sf$, c^) @
    new$ : Float(8, 32) = aten::mul(si$, tg$) @
    c$ : Float(8, 32) = aten::add(kept$, new$) @
    tc$ : Float(8, 32) = aten::tanh(c$) @
    h$ : Float(8, 32) = aten::mul(so$, tc$) @)";
    constexpr int nodesPerStep = 18;
    const int steps = nodes / nodesPerStep;
    std::string text =
        "    self : __torch__.Model, xs, h0, c0 = prim::Param\n    zero : int = prim::Constant[value=0]";
    for (int number = 1; number <= steps; ++number)
        for (const char letter : step)
            text += letter == '$'   ? std::to_string(number)
                    : letter == '^' ? std::to_string(number - 1)
                                    : std::string(1, letter);
    ProgramBuilder built;
    built.pass("Saved", concat(text, "\n    prim::Return(h", steps, ")"), ir::Stage::Saved);
    return built;
}

} // namespace fusescope::testing
