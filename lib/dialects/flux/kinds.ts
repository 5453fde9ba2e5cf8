import type { ResourceType } from '../../release/object.ts';

export const helmReleases: ResourceType = {
  group: 'helm.toolkit.fluxcd.io',
  version: 'v2',
  plural: 'helmreleases',
  kind: 'HelmRelease',
  namespaced: true,
};

function source(kind: string, plural: string): ResourceType {
  return { group: 'source.toolkit.fluxcd.io', version: 'v1', plural, kind, namespaced: true };
}

export const commonSourceTypes = {
  HelmRepository: source('HelmRepository', 'helmrepositories'),
  OCIRepository: source('OCIRepository', 'ocirepositories'),
  GitRepository: source('GitRepository', 'gitrepositories'),
  HelmChart: source('HelmChart', 'helmcharts'),
};

/** Only a controller that stores artifacts can serve these. */
export const artifactOnlyTypes = {
  Bucket: source('Bucket', 'buckets'),
  ExternalArtifact: source('ExternalArtifact', 'externalartifacts'),
};

export const sourceTypes = { ...commonSourceTypes, ...artifactOnlyTypes };

export type SourceKind = keyof typeof sourceTypes;

/** Every Flux controller puts it on the objects that it serves. */
export const fluxFinalizer = 'finalizers.fluxcd.io';

export const requestAnnotations = {
  reconcile: 'reconcile.fluxcd.io/requestedAt',
  force: 'reconcile.fluxcd.io/forceAt',
  reset: 'reconcile.fluxcd.io/resetAt',
};

/** The labels that tie an object to its HelmRelease. */
export function originLabels({ name, namespace = '' }: { name: string; namespace?: string }): Record<string, string> {
  return { 'helm.toolkit.fluxcd.io/name': name, 'helm.toolkit.fluxcd.io/namespace': namespace };
}
