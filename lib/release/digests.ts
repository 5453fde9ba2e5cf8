import { digestOf } from '../util/json.ts';
import type { ReleaseSpec } from './spec.ts';

// Stored digests must keep their meaning, so fields that came after format version 1 are left out of them.
// Each follows from the kind of resource, or from its spec, which the generation covers.

interface Identity {
  uid?: string;
  generation?: number;
}

/** Of everything that could give an attempt another outcome. The UID keeps it from confirming a guessed secret. */
export function inputsDigest(
  { uid, generation }: Identity,
  { digestedAs, crdFolder, isDriftPolled, configured, ...present }: ReleaseSpec,
): string {
  const spec = { ...present, ...digestedAs };
  const { refreshToken, rules, ...source } = spec.chart;
  const chart = source.pinned ? { ...source, origin: { ...source.origin, ref: null, version: null } } : source;
  const policies = {
    install: { ...spec.install, legacyWait: undefined },
    upgrade: { ...spec.upgrade, legacyWait: undefined },
    rollback: { ...spec.rollback, legacyWait: undefined },
  };
  return digestOf([uid, generation, { ...spec, ...policies, chart, values: watchedValues(spec), memo: undefined }]);
}

/** Of what a revision is made from. A release is upgraded when this changes, and never because a render differs. */
export function contentDigest({ uid }: Identity, spec: ReleaseSpec, chartId: string): string {
  const values = watchedValues(spec).map(({ origin, secret, ...content }) => content);
  return digestOf([uid, chartId, values, spec.postRender]);
}

function watchedValues({ values }: ReleaseSpec): ReleaseSpec['values'] {
  return values.filter(({ unwatched }) => !unwatched).map((layer) => ({ ...layer, wholeNumbers: undefined }));
}
