import { clusterInputs } from '../reconcile/references.ts';
import { valueAt } from '../util/json.ts';
import { mergeLayers } from '../values/merge.ts';
import type { Inspection } from './inspection.ts';
import { objectsIn } from './trace/evidence.ts';
import { leavesOf } from './values/paths.ts';
import { secretLayerOf } from '../values/secret-paths.ts';

/**
 * Live objects hold what a Secret said when they were deployed. Not every revision says which values those were,
 * so where a release takes any from a Secret, each that no plain layer sets today is masked too.
 */
export async function learnEarlierSecrets(inspection: Inspection): Promise<void> {
  const { subject, kube, secrets } = inspection;
  const { release: deployed, secretPaths = [] } = (await inspection.baseline()) ?? {};
  if (!deployed || !kube) return;
  secrets.addObjects(objectsIn(deployed).map(({ object }) => object));
  secrets.addValues([secretLayerOf(deployed.config, secretPaths)]);

  const specs = [await inspection.spec()];
  // The file may be about to drop the Secret that the resource in the cluster still names.
  const live = subject.live && (await subject.dialect.readSpec(subject.live, clusterInputs(kube)).catch(() => null));
  if (live) specs.push(live);
  const layers = specs.flatMap(({ values }) => values);
  if (live !== null && !layers.some(({ secret }) => secret)) return;

  const readable = layers.flatMap((layer) => {
    try {
      return { secret: layer.secret, data: mergeLayers([layer]) };
    } catch {
      return [];
    }
  });
  const suspects = leavesOf(deployed.config ?? {}).filter(({ path }) => {
    const setting = readable.filter(({ data }) => valueAt(data, path) !== undefined);
    const isOfUnknownOrigin = live === null || setting.length === 0;
    return isOfUnknownOrigin || setting.some(({ secret }) => secret);
  });
  const data = { values: suspects.map(({ value }) => value) };
  secrets.addValues([...layers, { type: 'data', origin: 'the deployed revision', secret: true, data }]);
}
