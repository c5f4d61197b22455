import { Viewer, readLabelled } from "./viewer.js";

const $ = (id) => document.getElementById(id);
const viewer = new Viewer($("view"));
const percent = (score) => `${Math.round(100 * score)}%`;
const doubt = (answer) => (answer.uncertain ? " (uncertain)" : "");
let models = [], file = null, latest = 0;

async function ask(path, options = {}, body = undefined) {
  const query = new URLSearchParams(Object.entries(options).filter(([, value]) => value));
  const headers = $("key").value ? { Authorization: `Bearer ${$("key").value}` } : {};
  const response = await fetch(`${path}?${query}`, { method: body ? "POST" : "GET", body, headers }).catch(() => {
    throw new Error("The server cannot be reached, or the file cannot be read.");
  });
  if (response.ok) return response;
  if (response.status === 401) $("key-row").hidden = false;
  const problem = await response.json().catch(() => ({}));
  throw new Error(problem.detail ?? `The server answered ${response.status} ${response.statusText}.`);
}

const chosenModel = () => models.find((model) => model.name === $("model").value);

function segmentOptions(format) {
  const [model, mode] = [chosenModel(), $("mode").value];
  // A classifier names a scene's objects, but has no say in one object's parts.
  const name = model?.task === "classify" && mode === "object" ? "" : model?.name;
  return { model: name, up: $("up").value, mode, category: $("category").value, format };
}

/** The JSON that follows the labels in an npy answer. */
function summaryOf(buffer) {
  const bytes = new Uint8Array(buffer), view = new DataView(buffer);
  const header = 10 + view.getUint16(8, true);
  const [, size, count] = new TextDecoder().decode(bytes.subarray(10, header)).match(/i(\d).*\((\d+),/);
  const second = header + size * count;
  return JSON.parse(new TextDecoder().decode(bytes.subarray(second + 10 + view.getUint16(second + 8, true))));
}

function item(name, figure, colour) {
  const span = (className, textContent) => Object.assign(document.createElement("span"), { className, textContent });
  const row = document.createElement("li");
  if (colour) row.appendChild(span("swatch", "")).style.background = colour;
  row.append(span("name", name), span("figure", figure));
  return row;
}

function present(summary, classes, cloud, timing) {
  const { input, segments } = summary;
  $("status").textContent = `${file.name}: ${input.valid.toLocaleString()} valid points of ${input.points.toLocaleString()}`;
  $("classes-section").hidden = !classes;
  $("classes").replaceChildren(
    ...(classes?.top ?? []).map((guess, i) => item(guess.label + (i ? "" : doubt(classes)), percent(guess.score))),
  );
  $("legend-title").textContent = summary.mode === "scene" ? "Scene" : `Parts: ${summary.category}${doubt(summary)}`;
  $("legend").replaceChildren(
    ...segments.flatMap((segment, label) => {
      const name = segment.name + (segment.kind === "object" ? doubt(segment) : "");
      return segment.points ? item(name, `${segment.points.toLocaleString()} points`, cloud.palette[label]) : [];
    }),
  );
  $("timing").textContent = timing.replaceAll(/;dur=([\d.]+)/g, " $1\u00a0ms");
  $("result").hidden = false;
  // Frames from depth cameras have y down; most other scenes z up, and most models y up.
  const likelyUp = summary.mode === "object" ? "y" : input.min[2] > 0 ? "-y" : "z";
  viewer.show(cloud, $("up").value || likelyUp);
}

async function analyse() {
  if (!file) return;
  const turn = ++latest;
  $("status").textContent = `Working on ${file.name}…`;
  $("result").hidden = true;
  viewer.clear();
  try {
    const response = await ask("segment", segmentOptions("npy"), file);
    const summary = summaryOf(await response.arrayBuffer());
    const labelled = await (await ask("segment", segmentOptions("ply"), file)).arrayBuffer();
    const options = { model: chosenModel()?.task === "classify" ? chosenModel().name : "", up: $("up").value };
    const classes = summary.mode === "object" ? await (await ask("classify", options, file)).json() : null;
    if (turn === latest) present(summary, classes, readLabelled(labelled), response.headers.get("Server-Timing") ?? "");
  } catch (error) {
    if (turn !== latest) return;
    $("status").textContent = file.name;
    throw error;
  }
}

async function loadModels() {
  ({ models } = await (await ask("models")).json());
  $("model").replaceChildren(new Option("default", ""), ...models.map((model) => new Option(model.name)));
}

async function download(format) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(await (await ask("segment", segmentOptions(format), file)).blob());
  link.download = `${file.name.replace(/\.[^.]*$/, "")}-labelled.${format}`;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60000);
}

function open(chosen) {
  file = chosen ?? file;
  return analyse();
}

/** An event handler whose errors are shown in words. */
const guarded = (action) => async (event) => {
  $("error").hidden = true;
  try {
    await action(event);
  } catch (error) {
    Object.assign($("error"), { textContent: error.message, hidden: false });
  }
};

$("choose").onclick = () => Object.assign($("file"), { value: "" }).click();
$("file").onchange = guarded(() => open($("file").files[0]));
$("example").onclick = guarded(async () => open(new File([await (await ask("static/chair.ply")).blob()], "chair.ply")));
$("up").onchange = $("mode").onchange = $("category").onchange = guarded(analyse);
$("key").onchange = guarded(() => loadModels().then(analyse));
$("model").onchange = guarded(() => {
  const categories = Object.keys(chosenModel()?.parts ?? {});
  $("category-row").hidden = categories.length < 2;
  $("category").replaceChildren(new Option("unknown", ""), ...categories.map((name) => new Option(name)));
  return analyse();
});
for (const button of document.querySelectorAll("[data-format]")) {
  button.onclick = guarded(() => download(button.dataset.format));
}
document.ondragover = document.ondragleave = (event) => {
  event.preventDefault();
  document.body.classList.toggle("dragging", event.type === "dragover");
};
document.ondrop = guarded((event) => {
  event.preventDefault();
  document.body.classList.remove("dragging");
  return open(event.dataTransfer.files[0]);
});
guarded(loadModels)();
