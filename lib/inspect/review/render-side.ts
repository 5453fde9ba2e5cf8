import { messageOf } from '../../failures/failure.ts';
import type { ReleaseSpec } from '../../release/spec.ts';
import { digestOf } from '../../util/json.ts';
import type { Secrets } from '../../values/secrets.ts';
import { Inspection, type Inspector } from '../inspection.ts';
import { nextRevision } from '../preview/next-revision.ts';
import { withStandIns } from '../preview/stand-ins.ts';
import { objectsIn, type RenderedObject } from '../trace/evidence.ts';
import type { SideRelease } from './side.ts';

/** One side of a release, read and not yet rendered. */
export interface Reading {
  release: SideRelease;
  inspection: Inspection;
  /** Undefined if it cannot be read. */
  spec?: ReleaseSpec;
  /** Of all that its objects are made from. */
  digest: string;
  /** Of its inputs that are encrypted. */
  sealed: string;
}

export async function readRelease(release: SideRelease, inspector: Inspector, secrets: Secrets): Promise<Reading> {
  const { subject, missing } = await withStandIns(release.subject);
  const inspection = new Inspection(inspector, subject, secrets);
  const documents = [release.document, ...release.read];
  const unknown = [...new Set(documents.flatMap((document) => document.unknown ?? []))];
  for (const limit of missing) inspection.limits.add(limit);
  if (unknown.length > 0) inspection.limits.add(`nothing in the repository sets ${unknown.join(', ')}: give --var`);
  inspection.secrets.addValues([
    { type: 'data', origin: 'variables', secret: true, data: { all: [...release.cluster.secrets] } },
  ]);

  const sealed = digestOf(documents.filter(({ encrypted }) => encrypted).map(({ object: { sops, ...rest } }) => rest));
  try {
    if (release.document.encrypted)
      inspection.limits.add('it is encrypted with SOPS, so its values are not the real ones');
    const spec = await inspection.spec();
    return { release, inspection, spec, sealed, digest: digestOf([await renderInputs(spec, inspector), sealed]) };
  } catch (error) {
    const objects = documents.map(({ object }) => object);
    return { release, inspection, sealed, digest: digestOf([messageOf(error), objects]) };
  }
}

/** Not a login, an interval or a timeout. */
async function renderInputs(spec: ReleaseSpec, { sources }: Inspector): Promise<unknown> {
  const { origin, valuesFiles, versionSuffix, skipSchemas } = spec.chart;
  const isOnDisk = origin.type === 'checkout' || origin.type === 'folder';
  const chart = isOnDisk
    ? (await sources?.resolve(spec.chart, { signal: new AbortController().signal }))?.id
    : { ...origin, access: undefined };
  const values = spec.values.map(({ origin: name, ...layer }) => layer);
  const policies = [spec.install.validateValues, spec.install.crds, spec.upgrade.crds];
  return [spec.target, chart, valuesFiles, versionSuffix, skipSchemas, values, spec.postRender, policies];
}

/** Its objects and hooks. Each call renders anew. */
export async function renderObjects({ inspection }: Reading, isFirst: boolean): Promise<RenderedObject[]> {
  const objects = objectsIn(isFirst ? (await nextRevision(inspection)).release : await inspection.render());
  inspection.secrets.addObjects(objects.map(({ object }) => object));
  return objects;
}
