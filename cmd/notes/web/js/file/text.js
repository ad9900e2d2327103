// Comparing versions of a text.

/** @typedef {string | {ours: string, theirs: string}} Part A stretch that both sides agree on, or a clash. */

const OPENING = "<<<<<<< ours\n";
const DIVIDER = "=======\n";
const CLOSING = ">>>>>>> theirs\n";
/** How much of the text before the caret is used to find its place again. */
const LANDMARK = 24;

/**
 * A text area has no other line ending.
 * @param {string} text
 */
export function withLineFeeds(text) {
  return text.replace(/\r\n?/g, "\n");
}

/**
 * The one stretch outside which two sequences are the same.
 * @param {ArrayLike<string>} before
 * @param {ArrayLike<string>} after
 */
export function changedSpan(before, after) {
  let [start, oldEnd, newEnd] = [0, before.length, after.length];
  while (start < oldEnd && start < newEnd && before[start] === after[start]) start++;
  while (start < oldEnd && start < newEnd && before[oldEnd - 1] === after[newEnd - 1])
    [oldEnd, newEnd] = [oldEnd - 1, newEnd - 1];
  return { start, oldEnd, newEnd };
}

/**
 * Where a place in `before` is in `after`.
 * @param {number} offset
 * @param {string} before
 * @param {string} after
 */
export function movedOffset(offset, before, after) {
  const { start, oldEnd, newEnd } = changedSpan(before, after);
  if (offset <= start) return offset;
  if (offset >= oldEnd) return offset + newEnd - oldEnd;
  const from = Math.max(0, offset - LANDMARK);
  const landmark = before.slice(from, offset);
  const places = [after.indexOf(landmark, from), after.lastIndexOf(landmark, from)].filter(
    (place) => place >= 0,
  );
  const [nearest] = places.sort((a, b) => Math.abs(a - from) - Math.abs(b - from));
  return nearest === undefined ? Math.min(offset, newEnd) : nearest + landmark.length;
}

/**
 * Merges changes to neighbouring lines, which the server calls a conflict. Null if they share a line.
 * @param {string} base
 * @param {string} ours
 * @param {string} theirs
 */
export function mergeNeighbours(base, ours, theirs) {
  const sides = [ours, theirs].map((text) => ({ text, ...changedSpan(base, text) }));
  const [upper, lower] = sides.sort((a, b) => a.start - b.start);
  const between = base.slice(upper.oldEnd, lower.start);
  return between.includes("\n")
    ? upper.text.slice(0, upper.newEnd) + between + lower.text.slice(lower.start)
    : null;
}

/** @param {string} text */
function lines(text) {
  return text.match(/[^\n]*\n|[^\n]+/g) ?? [];
}

/**
 * @param {string} ours
 * @param {string} theirs
 * @returns {Part[]}
 */
function clash(ours, theirs) {
  const [our, their] = [lines(ours), lines(theirs)];
  const { start, oldEnd, newEnd } = changedSpan(our, their);
  const differing = { ours: our.slice(start, oldEnd).join(""), theirs: their.slice(start, newEnd).join("") };
  return [our.slice(0, start).join(""), differing, our.slice(oldEnd).join("")];
}

/**
 * Splits the server's text with conflict markers. Each part is of whole lines.
 * @param {string} marked
 * @param {string} ours
 * @param {string} theirs
 * @returns {Part[]}
 */
export function conflictParts(marked, ours, theirs) {
  const sides = [ours, theirs].map((text) => (text.endsWith("\n") ? text : `${text}\n`));
  // The markers can't be told from a text's own, such as the line under a heading.
  if (sides.some((text) => [OPENING, DIVIDER, CLOSING].some((marker) => text.includes(marker))))
    return clash(sides[0], sides[1]);
  const [agreed, ...clashes] = marked.split(OPENING);
  const split = (/** @type {string} */ text) => {
    const [both, after] = text.split(CLOSING);
    const [our, their] = both.split(DIVIDER);
    return [...clash(our, their), after];
  };
  return [agreed, ...clashes.flatMap(split)];
}
