import { parseManifest } from './manifest.ts';
import type { HelmRelease } from './release.ts';
import type { RenderRequest } from './render.ts';
import { sortManifests } from './sort-manifests.ts';

/** What stands in for a cluster in `.Capabilities`. */
export interface Capabilities {
  kubeVersion?: string;
  /** Besides those that Helm knows. */
  apiVersions?: string[];
}

/** Only `helm template` takes these. */
export function capabilityFlags({ kubeVersion, apiVersions = [] }: Capabilities = {}): string[] {
  return [
    ...(kubeVersion ? [`--kube-version=${kubeVersion}`] : []),
    ...apiVersions.map((api) => `--api-versions=${api}`),
  ];
}

/** `helm template` prints objects and hooks, and no release. This one is good for a preview, and is never stored. */
export function releaseFromTemplate(output: string, { target, chart }: RenderRequest): HelmRelease {
  return {
    ...{ name: target.name, namespace: target.namespace, version: 1, info: { status: 'pending-install' } },
    chart: { metadata: { name: chart.name, version: chart.version } },
    ...sortManifests(parseManifest(output)),
  };
}
