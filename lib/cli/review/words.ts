// What the terminal and the Markdown comment both say.
import { placeOf } from '../../inspect/files/documents.ts';
import type { ReviewedRelease } from '../../inspect/review/compare.ts';
import type { Deletion } from '../../inspect/review/deletions.ts';
import type { Review } from '../../inspect/review/review.ts';
import { describeObject } from '../../release/object.ts';
import { counted } from '../../util/text.ts';
import { countsOf } from '../previews.ts';

const inCluster = (text: string, cluster: string): string => (cluster ? `${text} in ${cluster}` : text);

export const titleOf = ({ title, cluster }: ReviewedRelease): string => inCluster(title, cluster);

/** A release's failure, with its file and its limits. */
export function failureOf(release: ReviewedRelease): ReviewedRelease['failure'] {
  const { failure, file, line, limits } = release;
  const title = `${titleOf(release)} (${placeOf({ file, line: line ?? undefined })})`;
  return failure && { ...failure, release: title, limits: [...limits, ...failure.limits] };
}

export const describeDeletion = ({ object, from, cluster }: Deletion): string =>
  `${describeObject(object)}, of ${inCluster(from, cluster)}`;

export function outcomeOf({ action, chart: { before, after }, changes, isUnseen }: ReviewedRelease): string {
  if (action === 'none') return 'its file is gone';
  const chart = before && after && before !== after ? ` from ${before} to ${after}` : '';
  return `${action}${chart}, with ${changes.length > 0 ? countsOf(changes) : isUnseen ? 'changes that are not shown' : 'the same objects'}`;
}

export const hasChanged = ({ changes, isUnseen, action }: ReviewedRelease): boolean =>
  changes.length > 0 || Boolean(isUnseen) || action !== 'upgrade';

export function totalsOf({ releases, unchanged }: Review): string {
  const failing = releases.filter(({ failure }) => failure).length;
  const changing = releases.filter((release) => !release.failure && hasChanged(release)).length;
  const all = releases.length + unchanged;
  return `${counted(all, 'release')}: ${changing} changed, ${failing} would fail, ${all - changing - failing} unchanged`;
}
