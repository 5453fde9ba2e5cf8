import type { ManifestObject } from '../../helm/manifest.ts';
import type { HelmRelease } from '../../helm/release.ts';
import { renderCrds } from '../../helm/render.ts';
import { valueAt } from '../../util/json.ts';
import { groupOf } from '../../release/object.ts';
import { labelledCrds } from '../../rollout/prepare/crds.ts';
import { renderRequest } from '../../rollout/prepare/render.ts';
import { type Inspection, isUnservedKind } from '../inspection.ts';
import { lackingRight } from './stored-diff.ts';
import { objectsIn } from '../trace/evidence.ts';

export interface NextRevision {
  release: HelmRelease;
  /** From the chart's `crds/`, which a rollout installs first. */
  crds: ManifestObject[];
}

/** Renders what the next rollout would, without installing the chart's CRDs first. */
export function nextRevision(inspection: Inspection): Promise<NextRevision> {
  return (inspection.nextRevision ??= renderNext(inspection));
}

/** The objects of the chart's `crds/`, whether or not the rollout installs them. */
export async function chartCrds(inspection: Inspection): Promise<ManifestObject[]> {
  const request = renderRequest(await inspection.spec(), await inspection.chart(), inspection.action ?? 'install');
  return renderCrds(request, await inspection.renderContext());
}

async function renderNext(inspection: Inspection): Promise<NextRevision> {
  const spec = await inspection.spec();
  await inspection.chart();
  await inspection.history();
  const action = inspection.action ?? 'install';
  inspection.step = 'crds';
  const found = spec[action].crds === 'skip' ? [] : await chartCrds(inspection);
  const crds = labelledCrds(found, spec);
  const release = await inspection.render().catch((error: unknown) => {
    const right = inspection.actsAsCaller && lackingRight(error);
    if (right) {
      inspection.limits.add(`rendered as an install without the cluster, because ${right}`);
      return inspection.renderAlone();
    }
    const { apiVersion = '', kind = '' } = (isUnservedKind(error) && error.object) || {};
    if (!definitionOf(crds, apiVersion, kind)) throw error;
    inspection.limits.add(`rendered without the cluster, because the chart's CRD of ${kind} is not installed yet`);
    return inspection.renderAlone();
  });
  inspection.secrets.addObjects(objectsIn(release).map(({ object }) => object));
  return { release, crds };
}

export function definitionOf(crds: ManifestObject[], apiVersion: string, kind: string): ManifestObject | undefined {
  return crds.find(
    ({ object }) =>
      object.kind === 'CustomResourceDefinition' &&
      valueAt(object, ['spec', 'group']) === groupOf(apiVersion) &&
      valueAt(object, ['spec', 'names', 'kind']) === kind,
  );
}
