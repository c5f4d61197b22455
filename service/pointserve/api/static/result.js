// Shows one answer: its words, its legend and its picture, kept in step.

import { $ } from "./dom.js";
import { Legend } from "./legend.js";
import { showError } from "./notices.js";
import { Viewer } from "./viewer/viewer.js";
import * as wording from "./wording.js";

const viewer = new Viewer($("view"), {
  pick: (label) => legend?.selectLabel(label),
  approach: () => viewer.approach(legend?.selection ?? []),
});
let legend = null, ups = [];

export function showResult(name, view, setup) {
  $("source").textContent = wording.source(name, view);
  $("verdict").textContent = wording.verdict(view);
  $("grounds").textContent = wording.grounds(view, setup.units);
  $("legend-title").textContent = wording.legendTitle(view);
  $("timing").textContent = wording.timing(view.timing);
  const [, byObject, byFile] = $("colouring").options;
  byObject.disabled = view.answer.mode !== "scene";
  byFile.disabled = !view.colours.length;
  $("colouring").value = "class";
  $("boxes-field").hidden = !view.answer.segments.some((segment) => segment.box);
  $("answer").hidden = $("controls").hidden = false;
  $("welcome").hidden = true;

  legend = new Legend(view, paint);
  ups = view.ups;
  viewer.show(view);
  stand();
  paint();
  if (!viewer.works) showError("This browser has WebGL 2 turned off, so the cloud cannot be drawn.");
}

export function clearResult() {
  $("answer").hidden = $("controls").hidden = $("selection").hidden = true;
  $("welcome").hidden = false;
  $("timing").textContent = "";
  legend = null;
  viewer.clear();
}

function paint() {
  const colouring = $("colouring").value;
  viewer.paint(legend.paint(colouring === "object"), { ownColours: colouring === "file", boxes: $("boxes").checked });
}

function stand() {
  viewer.stand(ups[0]);
  $("upright").textContent = `Turn upright (now ${wording.direction(ups[0]).split(",")[0]})`;
}

$("colouring").onchange = $("boxes").onchange = paint;
$("approach").onclick = () => viewer.approach(legend.selection);
$("reset").onclick = () => viewer.reset();
$("upright").onclick = () => {
  ups.push(ups.shift());
  stand();
};
