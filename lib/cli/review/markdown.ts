// A review as one comment on a pull request. All text from a repository or a chart stands in code, where nothing is markup.
import { placeOf } from '../../inspect/files/documents.ts';
import type { ReviewedRelease } from '../../inspect/review/compare.ts';
import type { Review } from '../../inspect/review/review.ts';
import { describeObject } from '../../release/object.ts';
import { oneLine, plainText, shortened } from '../../util/text.ts';
import { explanationText } from '../explanation.ts';
import { describeDeletion, failureOf, outcomeOf, titleOf, totalsOf } from './words.ts';

// GitHub takes 65,536 characters. Bytes are never fewer.
const maxBytes = 65_000;
const maxLineLength = 500;
const cutNote = 'Some of this was cut to fit a comment. `helmq diff --base` prints all of it.';

/** A part of the comment, in at most so many bytes or, if it cannot be that short, in its fewest. */
type Part = (bytes: number) => string;

const sizeOf = (text: string): number => Buffer.byteLength(text);
const line = (text: string): string => shortened(plainText(oneLine(text)), maxLineLength);

export function reviewAsMarkdown(review: Review): string {
  const { deletions, problems, releases, limits } = review;
  const list = (title: string, lines: string[]): Part[] =>
    lines.length > 0 ? [(bytes) => fenced(`${title}\n\n`, 'text', lines.map(line), '', bytes)] : [];
  const failures = releases.flatMap((release) => {
    const failure = failureOf(release);
    return failure ? [...explanationText(failure).split('\n'), ''] : [];
  });
  const changed = releases.filter(({ failure }) => !failure);
  // What matters most comes first, and has the first claim on the space.
  const urgent = [
    ...list('#### Deletions that can lose data', deletions.map(describeDeletion)),
    ...list('#### Failures', [...problems.map((problem) => `${placeOf(problem)}: ${problem.message}`), ...failures]),
  ];
  const notes = list('#### Not checked', limits);
  const head = `### helmq diff\n\n${totalsOf(review)}.`;
  const room = maxBytes - sizeOf(head) - sizeOf(cutNote) - 4;
  const [first, last] = [fitted(urgent, changed.length > 0 ? room / 2 : room * 0.9), fitted(notes, room / 10)];
  const middle = fitted(changed.map(section), room - sizeOf([...first.texts, ...last.texts].join('\n\n')) - 4);
  const isCut = [first, middle, last].some(({ isWhole }) => !isWhole);
  return [head, ...first.texts, ...middle.texts, ...last.texts, ...(isCut ? [cutNote] : [])].join('\n\n');
}

function section(release: ReviewedRelease): Part {
  const signs = { create: 'added', update: 'changed', delete: 'deleted' };
  const lines = [
    ...release.limits.map((limit) => line(`# Note: ${limit}`)),
    ...release.changes.flatMap(({ type, object, diff }) => [
      line(`# ${describeObject(object)} is ${signs[type]}`),
      ...plainText(diff)
        .split('\n')
        .map((text) => shortened(text, maxLineLength)),
    ]),
  ];
  // Markdown is not read in a summary, and HTML is.
  const summary = line(`${titleOf(release)}: ${outcomeOf(release)}`).replace(
    /[&<>]/g,
    (sign) => `&#${sign.charCodeAt(0)};`,
  );
  return (bytes) =>
    fenced(`<details><summary><code>${summary}</code></summary>\n\n`, 'diff', lines, '\n\n</details>', bytes);
}

/** The fence is longer than any run of backticks in the text, so nothing there can close it. */
function fenced(start: string, language: string, lines: string[], end: string, bytes: number): string {
  const longest = lines.reduce(
    (most, text) => Math.max(most, ...(text.match(/`+/g) ?? []).map(({ length }) => length)),
    2,
  );
  const fence = '`'.repeat(longest + 1);
  const wrapped = (shown: string[]): string => `${start}${fence}${language}\n${shown.join('\n')}\n${fence}${end}`;
  const whole = wrapped(lines);
  if (sizeOf(whole) <= bytes) return whole;
  let left = bytes - sizeOf(wrapped([`# ${lines.length} more lines`]));
  const count = lines.findIndex((text) => (left -= sizeOf(text) + 1) < 0);
  return wrapped([...lines.slice(0, count), `# ${lines.length - count} more lines`]);
}

/** Small parts stay whole, and large ones share what is left. Those for which not even a title fits are counted. */
function fitted(parts: Part[], bytes: number): { texts: string[]; isWhole: boolean } {
  let spare = bytes - 40;
  const least = parts.map((part) => Math.min(sizeOf(part(0)), sizeOf(part(Infinity))) + 2);
  const fitting = least.findIndex((size) => (spare -= size) < 0);
  const shown = parts
    .slice(0, fitting < 0 ? undefined : fitting)
    .map((part, index) => ({ part, least: least[index] ?? 0, text: part(Infinity) }));
  spare = bytes - 40 - shown.reduce((sum, one) => sum + one.least, 0);
  let isWhole = shown.length === parts.length;
  for (const [index, one] of shown.toSorted((a, b) => sizeOf(a.text) - sizeOf(b.text)).entries()) {
    const text = one.part(one.least - 2 + spare / (shown.length - index));
    spare -= sizeOf(text) + 2 - one.least;
    isWhole &&= text === one.text;
    one.text = text;
  }
  const rest = parts.length - shown.length;
  return { texts: [...shown.map(({ text }) => text), ...(rest > 0 ? [`And ${rest} more.`] : [])], isWhole };
}
