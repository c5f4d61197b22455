// An answer in words.

export const percent = (score) => `${Math.round(100 * score)}%`;
export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const figure = (number) => number.toLocaleString("en", { maximumSignificantDigits: 2 });

/** Such as "-y", with the tilt from that axis if it is a degree or more. */
export function direction(vector) {
  const lengths = vector.map(Math.abs), axis = lengths.indexOf(Math.max(...lengths));
  const tilt = Math.round((Math.acos(lengths[axis] / Math.hypot(...vector)) * 180) / Math.PI);
  return `${vector[axis] < 0 ? "-" : ""}${"xyz"[axis]}${tilt ? `, tilted ${tilt}°` : ""}`;
}

export function source(name, { answer: { input }, thinned, labels }) {
  const invalid = input.points - input.valid;
  const notes = [invalid && `${invalid.toLocaleString("en")} invalid`, thinned && `${labels.length.toLocaleString("en")} drawn`];
  return [`${name}: ${count(input.points, "point")}`, ...notes.filter(Boolean)].join(", ");
}

export function verdict({ answer, naming }) {
  if (answer.mode === "scene") {
    const objects = answer.segments.filter((segment) => segment.kind === "object").length;
    return `Scene, ${count(objects, "object")}${answer.uncertain ? ", unsure" : ""}`;
  }
  const { label, score, uncertain } = naming ?? { label: answer.category, score: answer.category_score, ...answer };
  return uncertain ? `Not sure: ${label}, ${percent(score)}` : `${label}, ${percent(score)}`;
}

export function grounds({ answer, naming }, units) {
  const { scene, model } = answer;
  if (scene) {
    const unit = Object.keys(units).find((name) => units[name] === scene.metres_per_unit) ?? `${scene.metres_per_unit} m`;
    const names = model === scene.model ? "" : `, with objects named by “${model}”`;
    return `By the model “${scene.model}”${names}. Up is ${direction(scene.up)}; the unit is ${unit}.`;
  }
  const others = naming?.top.slice(1).filter((guess) => guess.score >= 0.02) ?? [];
  const next = others.map((guess) => `${guess.label} ${percent(guess.score)}`).join(", ");
  return `By the model “${naming?.model ?? model}”.${next && ` Next: ${next}.`}`;
}

export function legendTitle({ answer, naming }) {
  if (answer.mode === "scene") return "Classes";
  if (answer.segments[0].kind !== "part") return "No parts are known for it";
  if (!naming) return "Parts";
  return `Parts${naming.label === answer.category ? "" : ` as a ${answer.category}`}, by the model “${answer.model}”`;
}

export function describe(segments, { scene }) {
  const points = count(segments.reduce((sum, segment) => sum + segment.points, 0), "point");
  const [{ kind, score, uncertain, box }] = segments;
  if (segments.length > 1 || kind === "other") return points;
  const size = box && scene && `${box.size.map((side) => figure(side * scene.metres_per_unit)).join(" × ")} m`;
  return [percent(score), uncertain && "unsure", points, size].filter(Boolean).join(", ");
}

export const timing = (header) => `On the server: ${header.replaceAll(/;dur=([\d.]+)/g, "\u00a0$1\u00a0ms")}`;
