import { placeOf } from '../../inspect/files/documents.ts';
import type { Review } from '../../inspect/review/review.ts';
import { oneLine, plainText } from '../../util/text.ts';
import { printExplanation } from '../explanation.ts';
import { paint, remark } from '../output.ts';
import { printChanges } from '../previews.ts';
import { print } from '../terminal.ts';
import { describeDeletion, failureOf, outcomeOf, titleOf, totalsOf } from './words.ts';

/** Deletions and diffs go to standard output, and failures, limits and totals to standard error. */
export function printReview(review: Review): void {
  const heading = (text: string): string => `# ${plainText(oneLine(text))}`;
  for (const deletion of review.deletions)
    print(paint(['bold', 'red'], heading(`DELETES ${describeDeletion(deletion)}`)));
  for (const problem of review.problems) remark(`error: ${placeOf(problem)}: ${problem.message}`);
  for (const release of review.releases) {
    const failure = failureOf(release);
    if (failure) {
      printExplanation(failure, process.stderr);
      remark('');
      continue;
    }
    print(paint('bold', heading(`${titleOf(release)}: ${outcomeOf(release)}`)));
    printChanges(release.changes, 'base');
    for (const limit of release.limits) remark(`warning: ${titleOf(release)}: ${limit}`);
  }
  for (const limit of review.limits) remark(`warning: ${limit}`);
  remark(totalsOf(review));
}
