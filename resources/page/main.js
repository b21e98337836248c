const session = JSON.parse(document.getElementById("data").textContent);
let chosen;
let timeline;

function showRun(run) {
  chosen = new Chosen(run);
  timeline = run.sections.length ? new Timeline(run, chosen) : null;
  const graphs = Object.keys(run.plans).length ? new Graphs(run, chosen) : null;
  const main = document.getElementById("main");
  main.classList.toggle("no-graphs", !graphs);
  main.classList.toggle("no-timeline", !timeline);
  fill(main, findingsPane(run, chosen, timeline, session.conclusion), graphs?.root, detailsPane(run, chosen),
    timeline && [timeline.root, tablesPane(run, chosen)]);
  document.title = `${run.name} – Fusescope`;
  document.getElementById("name").textContent = run.name;
  Object.assign(document.getElementById("times"), { textContent: run.times, title: run.timesExplanation });
  fitFindings();
  graphs?.start();
  timeline?.start();

  const saved = run.selection ?? {};
  const bar = timeline?.barOf(saved.event);
  const hasSaved = saved.node || bar || saved.range;
  chosen.set(hasSaved ? { node: saved.node, bar, range: saved.range } : { node: run.failedNode || run.groups[0]?.node });
}

function setDark(dark) {
  document.documentElement.classList.toggle("dark", dark);
  document.getElementById("theme").setAttribute("aria-pressed", dark);
  timeline?.draw();
}

function start() {
  const prefersDark = matchMedia("(prefers-color-scheme: dark)");
  const toggleTheme = () => setDark(!document.documentElement.classList.contains("dark"));
  const showKeys = () => document.getElementById("keys").showModal();
  setDark(prefersDark.matches);
  prefersDark.addEventListener("change", () => setDark(prefersDark.matches));
  document.getElementById("theme").addEventListener("click", toggleTheme);
  document.getElementById("keys-button").addEventListener("click", showKeys);
  document.getElementById("version").textContent = `Fusescope ${session.version}`;
  onKeys(document.body, {
    g: (event) => chosen.stepGroup(event.shiftKey ? -1 : 1),
    t: toggleTheme,
    "?": showKeys,
    Escape: () => chosen.set({}),
  });

  const first = Math.max(session.runs.findIndex((run) => run.selection), 0);
  const runs = session.runs.map((run, at) => [at, `Run ${at + 1} of ${session.runs.length}: ${run.name}`]);
  document.getElementById("run").replaceWith(chooser("Run", runs, first, (at) => showRun(session.runs[at])));
  document.getElementById("name").hidden = runs.length > 1;
  showRun(session.runs[first]);
}

start();
