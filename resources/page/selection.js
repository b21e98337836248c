/**
 * The one thing that is selected in a run, which every pane follows. Any of these may be set:
 * node, box (of a picture), bar (of the timeline), calls (a stretch of them), name (of ops or kernels),
 * range (of time), and from (the pane where it was chosen, which then stays as it is).
 */
class Chosen {
  constructor(run) {
    this.run = run;
    this.now = {};
    this.followers = [];
  }

  follow(follower) {
    this.followers.push(follower);
  }

  set(now) {
    this.now = now;
    for (const follower of this.followers) follower(now);
  }

  get node() {
    return this.run.nodes[this.now.node];
  }

  /** The number of the group that the node is, is in, guards or falls back from; 0 for none. */
  get group() {
    return this.run.groups[this.node?.group - 1] ? this.node.group : 0;
  }

  /** The nodes whose events belong to the selection. */
  timedNodes() {
    const { node, box } = this.now;
    if (!node) return new Set(box?.holds);
    const own = this.run.groups[this.group - 1]?.node;
    if (own !== node) return new Set([node, this.node?.color === "node" && own].filter(Boolean));
    const all = Object.entries(this.run.nodes);
    return new Set(all.filter(([, each]) => each.group === this.group).map(([id]) => Number(id)));
  }

  stepGroup(step) {
    const groups = this.run.groups;
    const from = this.group ? this.group - 1 : step > 0 ? -1 : 0;
    if (groups.length) this.set({ node: groups.at((from + step) % groups.length).node });
  }

  linkTo(node, text = this.run.nodes[node].title) {
    return link(text, () => this.set({ node }));
  }
}
