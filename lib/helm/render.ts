import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { KubeClient } from '../kube/client.ts';
import type { Chart } from '../release/chart.ts';
import { digestOf, fromJson, toJson } from '../util/json.ts';
import type { ReleaseTarget } from '../release/spec.ts';
import type { ValuesLayer } from '../release/values-layer.ts';
import type { Settings } from '../settings/settings.ts';
import { hasWholeNumbers, wholeNumberAssignments } from '../values/whole-numbers.ts';
import { formatYaml } from '../yaml/yaml.ts';
import { trimmedAsHelm3 } from './helm3-manifest.ts';
import { type ManifestObject, parseManifest } from './manifest.ts';
import { ProgramFailed, runLimited } from './process.ts';
import type { HelmRelease } from './release.ts';
import { renderError, valuesFileName } from './render-error.ts';
import { type Capabilities, capabilityFlags, releaseFromTemplate } from './render-template.ts';
import { discoveryCache, inScratchFolder } from './scratch.ts';

export interface RenderContext {
  /** With no cluster, `lookup` finds nothing and `.Capabilities` are Helm's defaults. */
  kube?: KubeClient;
  /** In place of a cluster's. */
  capabilities?: Capabilities;
  settings: Settings;
  signal: AbortSignal;
}

export interface RenderRequest {
  action: 'install' | 'upgrade';
  target: ReleaseTarget;
  chart: Chart;
  values: ValuesLayer[];
  validateValues: boolean;
  reuseValues?: boolean;
  /** A plugin of helmq's own, in a folder of plugins. */
  postRenderer?: { plugins: string; name: string };
}

const chartFile = './chart.tgz';

/** Has Helm work out the whole next revision, and change nothing. */
export async function render(request: RenderRequest, context: RenderContext): Promise<HelmRelease> {
  const { action, target } = request;
  const standIns = context.kube ? [] : capabilityFlags(context.capabilities);
  const isTemplate = standIns.length > 0;
  const args = [
    ...(isTemplate ? ['template', ...standIns] : [action, '--output=json']),
    // An upgrade keeps the target namespace that the stored release names.
    `--namespace=${action === 'install' ? target.namespace : target.storageNamespace}`,
    `--dry-run=${context.kube ? 'server' : 'client'}`,
    // Preflight checks the objects and their ownership.
    '--disable-openapi-validation',
    '--take-ownership',
    // Without either flag, empty values would silently mean the previous ones.
    ...(action === 'upgrade' ? [request.reuseValues ? '--reuse-values' : '--reset-values'] : []),
    ...(request.validateValues ? [] : ['--skip-schema-validation']),
    ...(request.postRenderer ? [`--post-renderer=${request.postRenderer.name}`] : []),
  ];
  const output = await runHelm(args, request, request.chart.archive, context);
  const release = isTemplate ? releaseFromTemplate(output, request) : (fromJson(output) as HelmRelease);
  // Only operator-sdk, which links Helm 3, gives Helm such values.
  return request.values.some(hasWholeNumbers) ? trimmedAsHelm3(release) : release;
}

/** The objects in `crds/` of the chart and of the subcharts that its values enable. */
export async function renderCrds(request: RenderRequest, context: RenderContext): Promise<ManifestObject[]> {
  const { crdsArchive } = request.chart;
  if (!crdsArchive) return [];
  const version = await context.kube?.request<{ gitVersion: string }>({ method: 'GET', path: '/version' });
  const args = [
    'template',
    '--include-crds',
    ...capabilityFlags(version ? { kubeVersion: version.gitVersion } : context.capabilities),
  ];
  return parseManifest(await runHelm(args, request, crdsArchive, { ...context, kube: undefined }));
}

function runHelm(args: string[], request: RenderRequest, archive: Buffer, context: RenderContext): Promise<string> {
  return inScratchFolder(async (folder) => {
    const files = new Map<string, string | Buffer>([
      [chartFile, archive],
      ['kubeconfig', context.kube ? await kubeconfigFor(context.kube) : ''],
    ]);
    const valueArgs = request.values.map((layer, index) => {
      if (layer.type === 'set') return `--${layer.flag}=${layer.assignment}`;
      files.set(valuesFileName(index), layer.type === 'text' ? layer.text : formatYaml(layer.data));
      return `--values=${valuesFileName(index)}`;
    });
    const integerArgs = wholeNumberAssignments(request.values).map((assignment) => `--set=${assignment}`);
    for (const [name, content] of files) writeFileSync(join(folder, name), content, { mode: 0o600 });
    const env = {
      HOME: folder,
      KUBECONFIG: join(folder, 'kubeconfig'),
      HELM_DRIVER: request.target.driver,
      ...(request.postRenderer && { HELM_PLUGINS: request.postRenderer.plugins }),
      // An upgrade renews the cache first, and would otherwise fetch discovery three more times at least. For an
      // install the writing costs more than it saves, and nothing can be written below a device.
      KUBECACHEDIR: request.action === 'upgrade' ? discoveryCache(identityOf(context.kube)) : '/dev/null/cache',
      // Helm links kubectl, which parses its help texts at start-up: 200 KB in English, and 5 KB in French. That is a
      // third of Helm's start-up, and Helm shows none of them.
      LANG: 'fr_FR.UTF-8',
    };
    const command = [...args, ...integerArgs, ...valueArgs, '--', request.target.name, chartFile];
    return runLimited('helm', command, { ...context, cwd: folder, env }).catch((error: unknown) => {
      throw error instanceof ProgramFailed ? renderError(error.stderr, request.values) : error;
    });
  });
}

/** Helm names its cache after the server's address, which clusters behind different tunnels may share. */
function identityOf(kube: KubeClient | undefined): string {
  const { server, ca, tlsServerName, proxyUrl } = kube?.connection ?? {};
  return digestOf([server, ca, tlsServerName, proxyUrl], 16);
}

/** Holds finished credentials and no plugin, so Helm needs nothing from helmq's environment. */
async function kubeconfigFor(kube: KubeClient): Promise<string> {
  const { server, ca, skipTlsVerify, tlsServerName, proxyUrl } = kube.connection;
  const { token, cert, key, impersonate } = await kube.connection.credentials();
  const base64 = (pem?: string): string | undefined => pem && Buffer.from(pem).toString('base64');
  const cluster = {
    server,
    'certificate-authority-data': skipTlsVerify ? undefined : base64(ca),
    'insecure-skip-tls-verify': skipTlsVerify,
    'tls-server-name': tlsServerName,
    'proxy-url': proxyUrl,
    'disable-compression': true,
  };
  const user = {
    token,
    'client-certificate-data': base64(cert),
    'client-key-data': base64(key),
    as: kube.scope.impersonate ?? impersonate,
  };
  return toJson({
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': 'helmq',
    clusters: [{ name: 'helmq', cluster }],
    users: [{ name: 'helmq', user }],
    contexts: [{ name: 'helmq', context: { cluster: 'helmq', user: 'helmq' } }],
  });
}
