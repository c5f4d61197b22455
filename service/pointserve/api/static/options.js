// The options form. Options belong to one file, and are reset for the next.

import { $, element } from "./dom.js";

const TASKS = { classify: "Name objects", segment: "Find parts", scene: "Read scenes" };
const form = $("options"), fields = form.elements;
let models = [];

const choices = (names) => names.map((name) => new Option(name, name));
const fill = (select, options) => select.replaceChildren(new Option("automatic", ""), ...options);
const show = (field, shown) => {
  field.disabled = field.parentElement.hidden = !shown;
};

export function offerOptions(setup) {
  models = setup.models;
  const namesFor = (task) => models.filter((model) => model.task === task).map((model) => model.name);
  fill(fields.model, Object.entries(TASKS).map(([task, label]) => element("optgroup", { label }, ...choices(namesFor(task)))));
  fill(fields.up, choices(setup.axes));
  fill(fields.unit, choices(Object.keys(setup.units)));
}

export function resetOptions(fileName) {
  $("options-panel").hidden = false;
  form.reset();
  show(fields.columns, fileName.toLowerCase().endsWith(".bin"));
  reconcile();
}

export const chosenOptions = () => Object.fromEntries([...new FormData(form)].filter(([, value]) => value));

export const lacksColumns = () => !fields.columns.disabled && !fields.columns.value;

export function pointAtOption(name) {
  $("options-panel").open = true;
  show(fields[name], true);
  fields[name].focus();
}

export function whenOptionsChange(action) {
  form.onsubmit = (event) => event.preventDefault();
  form.onchange = (event) => {
    // The later choice wins over one that it contradicts.
    if (event.target === fields.model) fields.mode.value = "";
    if (event.target === fields.mode && modeOfModel() && modeOfModel() !== fields.mode.value) fields.model.value = "";
    reconcile();
    action();
  };
}

const chosenModel = () => models.find((model) => model.name === fields.model.value);
const modeOfModel = () => ({ segment: "object", scene: "scene" })[chosenModel()?.task];

/** Offer only what can apply, and list what is set where it shows with the form folded. */
function reconcile() {
  const mode = fields.mode.value || modeOfModel(), category = fields.category.value;
  const segmenter = [chosenModel(), ...models.filter((model) => model.default)].find((model) => model?.task === "segment");
  fill(fields.category, choices(segmenter?.classes ?? []));
  fields.category.value = segmenter?.classes.includes(category) ? category : "";
  show(fields.category, mode !== "scene" && chosenModel()?.task !== "classify");
  show(fields.unit, mode !== "object" && !chosenOptions().category);
  const set = Object.entries(chosenOptions()).map((pair) => pair.join(" "));
  $("options-set").textContent = set.length ? `: ${set.join(", ")}` : "";
}
