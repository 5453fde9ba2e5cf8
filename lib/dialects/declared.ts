// A release that is declared in CDK is written as a HelmChart: that kind holds a chart inline, and k3s leaves it alone on request.
import type { JsonObject } from '../util/json.ts';
import { formatYaml } from '../yaml/yaml.ts';
import { isEcrHost } from '../sources/oci/login.ts';
import { managedByAnnotation } from './k3s/annotations.ts';

export { helmCharts as declaredType } from './k3s/schema.ts';

/** What `addRelease` was given, with its tokens filled in. */
export interface DeclaredRelease {
  chart?: string;
  repository?: string;
  version?: string;
  /** A packaged chart in base64, in place of those three. */
  archive?: string;
  values?: JsonObject;
  valuesSecrets?: { name: string; keys: string[] }[];
  authSecret?: string;
  dockerRegistrySecret?: string;
  timeout: string;
  wait?: boolean;
  atomic?: boolean;
  skipCrds?: boolean;
  takeOwnership?: boolean;
  createNamespace?: boolean;
  drift?: 'warn' | 'repair';
}

/** The parts of a resource that a declaration decides. */
export interface Content {
  spec: JsonObject;
  annotations: Record<string, string>;
}

export const declaredAnnotations = [
  managedByAnnotation,
  ...['wait', 'rollback', 'skip-crds', 'aws-login', 'drift'].map((name) => `helmq.dev/${name}`),
];

export function contentFor(release: DeclaredRelease): Content {
  const { repository, version, values, valuesSecrets, authSecret, dockerRegistrySecret, drift } = release;
  // As in `addHelmChart`, an oci:// repository is the chart's whole address.
  const [repo, chart] = repository?.startsWith('oci://') ? [undefined, repository] : [repository, release.chart];
  const [, registry = ''] = /^oci:\/\/([^/]+)/.exec(chart ?? '') ?? [];
  const flags = {
    wait: release.wait,
    rollback: release.atomic,
    'skip-crds': release.skipCrds,
    'aws-login': isEcrHost(registry) && !dockerRegistrySecret,
  };
  const raised = Object.entries(flags).flatMap(([name, isSet]) => (isSet ? [[`helmq.dev/${name}`, 'true']] : []));
  return {
    spec: {
      ...{ chart, repo, version, chartContent: release.archive, timeout: release.timeout, valuesSecrets },
      // The CRDs of older k3s releases have no `values`.
      valuesContent: values && formatYaml(values),
      authSecret: authSecret && { name: authSecret },
      dockerRegistrySecret: dockerRegistrySecret && { name: dockerRegistrySecret },
      takeOwnership: release.takeOwnership,
      // The first failure is the deployment's verdict, and what follows it is for CloudFormation to say.
      failurePolicy: 'abort',
    },
    annotations: {
      [managedByAnnotation]: 'helmq',
      ...(Object.fromEntries(raised) as Record<string, string>),
      ...(drift && { 'helmq.dev/drift': drift }),
    },
  };
}
