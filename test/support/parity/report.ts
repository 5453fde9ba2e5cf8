import type { StepVerdict } from './verdict.ts';

const linesShown = 30;

/** What the parity script prints for one chart, and the exit code that the chart asks for. */
export function reportOn(subject: string, verdicts: StepVerdict[], showsMasks = false) {
  const lines = verdicts.flatMap(({ step, objects, random, notes, faults }) => {
    const masks = showsMasks ? random.map(({ place }) => `masked: ${place}`) : [];
    const rest = faults.length > linesShown ? [`and ${faults.length - linesShown} more`] : [];
    return [
      `  ${step}: ${objects} objects, ${random.length} fields masked, ${faults.length} differences`,
      ...[...notes, ...masks, ...faults.slice(0, linesShown), ...rest].map((line) => `    ${line}`),
    ];
  });
  const differs = verdicts.some(({ faults }) => faults.length > 0);
  const failure = verdicts.find(({ notes }) => notes.some((note) => note.startsWith('Helm fails')));
  const verdict = `${differs ? 'DIFFERENT' : 'MATCH'} ${subject}${failure ? ` (Helm fails at the ${failure.step})` : ''}`;
  return { text: `${[...lines, verdict].join('\n')}\n`, exitCode: differs ? 1 : 0 };
}
