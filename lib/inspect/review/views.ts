// The shape of `helmq diff --base -o json`. It is a promise to scripts: add fields, and never rename or remove one.
import { type DiffView, diffView, type IdentityView, objectView, type ObjectView } from '../preview/views.ts';
import type { ReviewedRelease } from './compare.ts';
import type { Review } from './review.ts';

interface ItemView extends IdentityView, Pick<DiffView, 'changes' | 'limits' | 'failure'> {
  file: string;
  line: number | null;
  cluster: string;
  action: ReviewedRelease['action'];
  chart: { before: string | null; after: string | null };
}

export interface ReviewView {
  deletions: { object: ObjectView; cluster: string; from: string }[];
  items: ItemView[];
  unchanged: number;
  unreadable: { file: string; line: number | null; message: string }[];
  limits: string[];
}

export function reviewView({ deletions, releases, unchanged, problems, limits }: Review): ReviewView {
  return {
    deletions: deletions.map(({ object, cluster, from }) => ({
      object: objectView(object),
      cluster: cluster || '.',
      from,
    })),
    items: releases.map(
      ({ identity, file, line, cluster, action, chart: { before = null, after = null }, ...rest }) => {
        const { changes, limits: own, failure } = diffView({ ...rest, hooks: [] });
        return {
          ...identity,
          file,
          line,
          cluster: cluster || '.',
          action,
          chart: { before, after },
          changes,
          limits: own,
          failure,
        };
      },
    ),
    unchanged,
    unreadable: problems.map(({ file, line = null, message }) => ({ file, line, message })),
    limits,
  };
}
