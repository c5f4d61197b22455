// The list of classes and their objects: which are shown, which is selected, and in what colour.

import { $, element } from "./dom.js";
import { classesOf, objectColour } from "./palette.js";
import { count, describe, percent } from "./wording.js";

const span = (className, text = "") => element("span", { className }, text);

export class Legend {
  /** `onChange` is called whenever the picture should follow. */
  constructor(view, onChange) {
    Object.assign(this, { answer: view.answer, onChange, rows: [], selected: null });
    const drawn = new Set(view.labels_drawn);
    this.classes = classesOf(view.answer.segments).filter(({ labels }) => labels.some((label) => drawn.has(label)));
    $("legend").replaceChildren(...this.classes.map((group) => this.classItem(group)));
  }

  classItem(group) {
    const { name, kind, labels } = group, { segments, mode } = this.answer;
    const counted = kind === "object" && mode === "scene";
    const points = labels.reduce((sum, label) => sum + segments[label].points, 0);
    // A ceiling would hide its whole room.
    const checked = !(kind === "surface" && name === "ceiling");
    group.tick = element("input", { type: "checkbox", checked, ariaLabel: `Show ${name}`, onchange: this.onChange });
    const figure = counted ? count(labels.length, "object") : count(points, "point");
    const button = this.row(group, labels, name, figure);
    const members = (counted ? labels : []).map((label, i) => {
      const { score, uncertain } = segments[label];
      return this.row(group, [label], `${name} ${i + 1}`, percent(score) + (uncertain ? ", unsure" : ""));
    });
    group.list = element("ul", { hidden: true }, ...members.map((member) => element("li", {}, member)));
    return element("li", {}, element("label", { className: "tick" }, group.tick), button, group.list);
  }

  row(group, labels, name, figure) {
    const button = element("button", {}, span("swatch"), span("name", name), span("figure", figure));
    const row = { group, labels, name, figure, button };
    button.onclick = () => this.select(this.selected === row ? null : row);
    this.rows.push(row);
    return button;
  }

  /** Select the narrowest row that holds `label`, or none. */
  selectLabel(label) {
    this.select(this.rows.findLast((row) => row.labels.includes(label)) ?? null);
  }

  select(row) {
    this.selected = row;
    if (row) row.group.tick.checked = true;
    for (const group of this.classes) group.list.hidden = group !== row?.group;
    for (const other of this.rows) other.button.ariaPressed = other === row;
    row?.button.scrollIntoView({ block: "nearest" });
    $("selection").hidden = !row;
    if (row) $("selection-text").textContent = `${row.name}: ${describe(this.selection, this.answer)}`;
    this.onChange();
  }

  get selection() {
    return this.selected?.labels.map((label) => this.answer.segments[label]) ?? [];
  }

  /** Colour the swatches, and return each label's look in the picture. */
  paint(byObject) {
    const looks = this.answer.segments.map(() => ({ colour: [0, 0, 0], shown: false }));
    const selected = new Set(this.selected?.group.tick.checked ? this.selected.labels : []);
    for (const { kind, labels, colour, tick } of this.classes) {
      for (const label of labels) {
        const dimmed = selected.size > 0 && !selected.has(label);
        looks[label] = { colour: byObject && kind === "object" ? objectColour(label) : colour, shown: tick.checked, dimmed };
      }
    }
    for (const { labels, button } of this.rows) {
      const stops = labels.slice(0, 3).map((label) => `rgb(${looks[label].colour})`);
      button.firstChild.style.background = `linear-gradient(90deg, ${stops[0]}, ${stops})`;
    }
    return looks;
  }
}
