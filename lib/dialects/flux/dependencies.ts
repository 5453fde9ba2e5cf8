import { conditionsOf } from '../../release/conditions.ts';
import type { Dependencies } from '../dependencies.ts';
import { validFields } from '../fields.ts';
import { valueAt } from '../../util/json.ts';
import { helmReleases } from './kinds.ts';
import { releaseSchema } from './schema.ts';
import { statusOf } from './stored-status.ts';

export const dependencies: Dependencies = {
  type: helmReleases,
  field: 'spec.dependsOn',
  of({ metadata, spec }) {
    if (!valueAt(spec, ['dependsOn'])) return [];
    const { dependsOn = [] } = validFields(releaseSchema, spec);
    return dependsOn.map(({ namespace = metadata.namespace ?? '', ...rest }) => ({ namespace, ...rest }));
  },
  isReady(release) {
    const ready = conditionsOf(release).find(({ type }) => type === 'Ready');
    return ready?.status === 'True' && statusOf(release).observedGeneration === release.metadata.generation;
  },
};
