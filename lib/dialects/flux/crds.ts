import { anyValue, buildCrd, type CrdShape, openObject } from '../../kube/crds.ts';
import type { KubeObject, ResourceType } from '../../release/object.ts';
import { helmReleases, sourceTypes } from './kinds.ts';
import { releaseSchema } from './schema.ts';

const ready = '.status.conditions[?(@.type=="Ready")]';
const readyColumns: CrdShape['columns'] = [
  { name: 'Ready', type: 'string', jsonPath: `${ready}.status` },
  { name: 'Status', type: 'string', jsonPath: `${ready}.message` },
];

/** Every version has the same open schema, so an older one's fields survive with no conversion. */
export function fluxCrds(): KubeObject[] {
  const fields = Object.entries(releaseSchema.shape).map(
    ([name, field]) => [name, anyValue(field.unwrap().description ?? '')] as const,
  );
  const status = openObject('The Ready condition says how the release is doing, and why.');
  return [
    buildCrd({
      type: helmReleases,
      shortNames: ['hr'],
      olderVersions: ['v2beta2', 'v2beta1'],
      hasStatus: true,
      schema: {
        type: 'object',
        description: 'A Helm release that helmq keeps installed.',
        properties: {
          spec: openObject('The chart, its values, and how to roll it out.', Object.fromEntries(fields)),
          // With no status at all, a new resource would count as healthy to whatever waits for it.
          status: { ...status, default: { observedGeneration: -1 } },
        },
      },
      columns: readyColumns,
    }),
    sourceCrd(sourceTypes.HelmRepository, 'A Helm repository, or a registry of charts.', 'url', ['helmrepo']),
    sourceCrd(sourceTypes.OCIRepository, 'One chart in a registry.', 'url', ['ocirepo']),
    sourceCrd(sourceTypes.GitRepository, 'A Git repository that holds charts.', 'url', ['gitrepo']),
    sourceCrd(sourceTypes.HelmChart, 'A chart in a HelmRepository or a GitRepository.', 'chart'),
    sourceCrd(sourceTypes.Bucket, 'Without source-controller, helmq refuses a release that uses one.', 'endpoint'),
  ];
}

function sourceCrd(type: ResourceType, description: string, shown: string, shortNames?: string[]): KubeObject {
  return buildCrd({
    type,
    shortNames,
    olderVersions: ['v1beta2', 'v1beta1'],
    hasStatus: true,
    schema: {
      type: 'object',
      description,
      properties: {
        spec: openObject('Where it is, and how to log in.'),
        status: openObject('What the releases that use it last found.'),
      },
    },
    columns: [{ name: shown, type: 'string', jsonPath: `.spec.${shown}` }, ...(readyColumns ?? [])],
  });
}
