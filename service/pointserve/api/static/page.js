// From a chosen file to its answer, and on to a download.

import { $, element } from "./dom.js";
import { askForKey, clearError, showError, withProgress } from "./notices.js";
import { chosenOptions, lacksColumns, offerOptions, pointAtOption, resetOptions, whenOptionsChange } from "./options.js";
import { isPassing, optionAtFault, reword } from "./refusals.js";
import { clearResult, showResult } from "./result.js";
import { Refusal, fetchDownload, fetchExample, fetchSetup, fetchView } from "./server.js";

const stem = (name) => name.replace(/\.[^.]*$/, "");
let setup = null, file = null, shown = null, pending = new AbortController();

/** Run `action`, and if it fails say so in words, with the way to mend it. */
async function attempt(failure, action) {
  const retry = () => attempt(failure, action);
  clearError();
  try {
    setup ??= offer(await fetchSetup());
    await action();
  } catch (error) {
    if (error.name === "AbortError") return;
    if (!(error instanceof Refusal)) return showError(`${failure} ${error.message}`, retry);
    if (error.status === 401) askForKey(retry);
    if (error.status === 401 && !$("key").value) return;
    showError(`${failure} ${reword(error, setup?.suffixes)}`, isPassing(error) ? retry : null);
    if (optionAtFault(error)) pointAtOption(optionAtFault(error));
  }
}

function offer(given) {
  const example = (name) => element("button", { onclick: () => openExample(name) }, stem(name));
  $("examples").replaceChildren(...given.examples.map(example));
  $("file").accept = given.suffixes.join();
  $("suffixes").textContent = `${given.suffixes.join(" ")} · or open one of the examples`;
  $("format").replaceChildren(...given.formats.map((format) => new Option(format.toUpperCase(), format)));
  offerOptions(given);
  return given;
}

/** Drop what is shown, and give up on what was asked for before. */
function startAfresh() {
  pending.abort();
  clearResult();
  return (pending = new AbortController());
}

function open(chosen) {
  file = chosen;
  resetOptions(file.name);
  document.querySelector("aside").scrollTop = 0;
  return analyse();
}

async function analyse() {
  const asked = { file, options: chosenOptions() }, controller = startAfresh();
  if (file.size > setup.largest_file) {
    throw new Refusal(413, `it is over this server's limit of ${setup.largest_file_in_words}: thin or crop it`);
  }
  if (lacksColumns()) throw new Refusal(422, "the file has no header: give the option columns");
  const view = await withProgress(file.name, controller, (transfer) => fetchView({ ...asked, ...transfer }));
  shown = { ...asked, downloads: view.downloads };
  [$("format").value] = view.downloads.keys();
  showResult(asked.file.name, view, setup);
}

async function download({ file, options, downloads }, format) {
  const name = `${stem(file.name)}-labelled.${format}`;
  const fetch = (transfer) => fetchDownload({ file, options: { ...options, format }, ...transfer });
  if (!downloads.has(format)) downloads.set(format, await withProgress(name, new AbortController(), fetch));
  const href = URL.createObjectURL(new Blob([downloads.get(format)], { type: "application/octet-stream" }));
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

const noAnswerFor = (name) => `No answer for ${name}.`;
const openFile = (chosen) => chosen && attempt(noAnswerFor(chosen.name), () => open(chosen));
const openExample = (name) =>
  attempt(noAnswerFor(name), async () => open(await withProgress(name, startAfresh(), (transfer) => fetchExample(name, transfer))));

whenOptionsChange(() => file && attempt(noAnswerFor(file.name), analyse));
$("choose").onclick = () => Object.assign($("file"), { value: "" }).click();
$("file").onchange = () => openFile($("file").files[0]);
$("download").onclick = () => attempt("The download failed.", download.bind(null, shown, $("format").value));
document.ondragover = document.ondragleave = document.ondrop = (event) => {
  event.preventDefault();
  document.body.classList.toggle("dragging", event.type === "dragover");
  if (event.type === "drop") openFile(event.dataTransfer.files[0]);
};
attempt("The page could not start.", () => {});
