import { digestOf } from '../util/json.ts';
import type { ReleaseSpec } from './spec.ts';

interface Identity {
  uid?: string;
  generation?: number;
}

/** Of everything that could give an attempt another outcome. The UID keeps it from confirming a guessed secret. */
export function inputsDigest({ uid, generation }: Identity, spec: ReleaseSpec): string {
  const { refreshToken, ...source } = spec.chart;
  const chart = source.pinned ? { ...source, origin: { ...source.origin, ref: null, version: null } } : source;
  return digestOf([uid, generation, { ...spec, chart, values: watchedValues(spec), memo: undefined }]);
}

/** Of what a revision is made from. A release is upgraded when this changes, and never because a render differs. */
export function contentDigest({ uid }: Identity, spec: ReleaseSpec, chartId: string): string {
  const values = watchedValues(spec).map(({ origin, secret, ...content }) => content);
  return digestOf([uid, chartId, values, spec.postRender]);
}

function watchedValues({ values }: ReleaseSpec): ReleaseSpec['values'] {
  return values.filter(({ unwatched }) => !unwatched);
}
