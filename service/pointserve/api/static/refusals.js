// The service's refusals, reworded for someone at the page.

const OPTION = /\boption (up|unit|mode|model|category|columns)\b|\b(up|unit|mode|model|category|columns)=/;
const QUOTATION = /(?<!\w)b?('(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*")(\.\.\.)?/g;
const UNREADABLE = /\\[xu0]|\ufffd/;
const HINTS = { columns: " to the number of values a point has: 4 for KITTI, 5 for nuScenes" };
const WHOLE_MESSAGES = {
  0: "The server cannot be reached, or the file has moved.",
  401: "The server did not accept that key.",
  408: "The connection stalled.",
};

/** Whether the same request may well work next time. */
export const isPassing = ({ status }) => status === 0 || status === 408 || status >= 500;

/** The option that would mend the refusal, if any. */
export function optionAtFault({ status, message }) {
  return status === 415 ? null : message.replace(QUOTATION, "").match(OPTION)?.slice(1).find(Boolean);
}

export function reword(refusal, suffixes) {
  const { status, message } = refusal, option = optionAtFault(refusal);
  if (status in WHOLE_MESSAGES) return WHOLE_MESSAGES[status];
  if (!message) return status === 413 ? "The file is too large for this server." : `The server failed, with status ${status}.`;
  if (status === 415 && /\bstarts with\b/.test(message)) return `This is not a kind of file that can be read. These are: ${suffixes.join(" ")}`;
  const text = message.replace(QUOTATION, (quotation) => (UNREADABLE.test(quotation) ? "something unreadable" : quotation));
  // A refusal reads "cause: cure", and a cure that names an option is written for a URL.
  return option ? `${capital(text.split(": ")[0])}. Set ${capital(option)} under Options${HINTS[option] ?? ""}.` : `${capital(text)}.`;
}

const capital = (text) => text[0].toUpperCase() + text.slice(1);
