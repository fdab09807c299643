// The aspects that the user has chosen: a typed one is { term }, and a selected one has `start` and `end` too.
// Offsets count UTF-16 units here, as JavaScript does, and code points once they are sent.
const SPACED = String.raw`(?![\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}])`;
const TOKEN = new RegExp(String.raw`(?:${SPACED}[\p{L}\p{N}\p{M}])+|\S`, "gu");
const PUNCTUATION = /^[.,;:!?"“”()]$/;

/** The words that are at least half inside a loose selection, or else those that it touches. */
export function wholeWords(text, start, end) {
  const inside = (token) => Math.min(end, token.index + token[0].length) - Math.max(start, token.index);
  const touched = [...text.matchAll(TOKEN)].filter((token) => inside(token) > 0 && !PUNCTUATION.test(token[0]));
  const mostly = touched.filter((token) => 2 * inside(token) >= token[0].length);
  const words = mostly.length ? mostly : touched;
  if (!words.length) return undefined;
  const from = words[0].index, to = words.at(-1).index + words.at(-1)[0].length;
  return { term: text.slice(from, to), start: from, end: to };
}

/** Add an aspect, in place of any other that would match the same words. */
export function withAspect(aspects, aspect) {
  const isSame = (other) => other.term.toLowerCase() === aspect.term.toLowerCase()
    && (other.start === aspect.start || other.start === undefined || aspect.start === undefined);
  return [...aspects.filter((other) => !isSame(other)), aspect];
}

const spacedWords = (text) => ` ${(text.toLowerCase().match(TOKEN) ?? []).join(" ")} `;

/** Keep the aspects whose whole words survive an edit: anywhere for a typed aspect, and in place for a selected one. */
export function afterEdit(aspects, before, after, caret) {
  const shorter = Math.min(before.length, after.length), shift = after.length - before.length;
  let head = 0, tail = 0;
  while (tail < Math.min(shorter, after.length - caret) && before.at(-1 - tail) === after.at(-1 - tail)) tail++;
  while (head < shorter - tail && before[head] === after[head]) head++;
  return aspects.flatMap(({ term, start, end }) => {
    if (start === undefined) return spacedWords(after).includes(spacedWords(term)) ? [{ term }] : [];
    if (end > head && start < before.length - tail) return [];
    const moved = end <= head ? 0 : shift, words = wholeWords(after, start + moved, end + moved);
    return words?.term === term ? [words] : [];
  });
}

export function asSent(aspects, text) {
  const points = (units) => [...text.slice(0, units)].length;
  return aspects.map(({ term, start, end }) => (start === undefined ? { term } : { term, start: points(start), end: points(end) }));
}
