// A class keeps its colour from one file to the next. Surfaces are muted, so that objects stand out.

const fromHex = (list) => list.split(" ").map((hex) => hex.match(/../g).map((pair) => parseInt(pair, 16)));

const VIVID = fromHex("4a9ff5 ff8a2b 35d07f b57bff f0e442 ff4d5e 2fe0e0 ffffff ff8ae6 a4f03c b8571a 4a55e8");
const MUTED = fromHex("8593a8 d2b48c a85c8c 5f9a5a 56a0a0 a5644e");
const OTHER = [84, 88, 96];
const KINDS = ["part", "object", "surface", "other"];

/** Past the list's end, its hues come round again, darker and then paler. */
function nth(colours, index) {
  const round = Math.floor(index / colours.length) % 4;
  const [gain, lift] = [[1, 0], [0.6, 0], [0.45, 130], [0.4, 60]][round];
  return colours[index % colours.length].map((channel) => Math.round(gain * channel + lift));
}

/** For objects that are to be told apart from one another. */
export const objectColour = (index) => nth(VIVID, index % (2 * VIVID.length));

/** The segments by class, in the model's order, each class with a colour that no other has. */
export function classesOf(segments) {
  const classes = new Map(), taken = new Set();
  segments.forEach(({ name, kind, class_id }, label) => {
    const key = `${kind} ${name}`;
    if (!classes.has(key)) classes.set(key, { name, kind, id: kind === "part" ? label : class_id, labels: [] });
    classes.get(key).labels.push(label);
  });
  const place = ({ id }) => id ?? Number.MAX_SAFE_INTEGER;
  const sorted = [...classes.values()].sort((a, b) => KINDS.indexOf(a.kind) - KINDS.indexOf(b.kind) || place(a) - place(b));
  return sorted.map(({ name, kind, id, labels }) => {
    let index = id ?? 0;
    while (taken.has(`${kind} ${index}`)) index++;
    taken.add(`${kind} ${index}`);
    return { name, kind, labels, colour: kind === "other" ? OTHER : nth(kind === "surface" ? MUTED : VIVID, index) };
  });
}
