// The digests in a HelmRelease's status. Flux upgrades a release that it gets back if any of them is off by a byte.
import type { HelmRelease, Hook } from '../../helm/release.ts';
import { type JsonObject, sha256 } from '../../util/json.ts';
import { goJson, type GoValue, Struct, unlessEmpty } from './go-json.ts';
import { goYaml } from './go-yaml.ts';
import type { ReleaseFields } from './schema.ts';

// The fields of Helm's and Flux's types, in their order.
const fieldsOf = {
  chart: `name home sources version description keywords maintainers icon apiVersion condition tags appVersion
    deprecated annotations kubeVersion dependencies type`,
  maintainer: 'name email url',
  dependency: 'name version repository condition tags enabled import-values alias',
  info: 'first_deployed last_deployed deleted description status notes',
  hook: 'name kind path manifest events last_run weight delete_policies output_log_policies',
  hookRun: 'started_at completed_at phase',
  image: 'name newName newTag digest',
  selector: 'group version kind namespace name annotationSelector labelSelector',
};

/** The struct that Go reads `data` into. Its fields are left out when empty, except those given in `own`. */
function struct(type: keyof typeof fieldsOf, data: object, own: Record<string, GoValue | undefined> = {}): Struct {
  const names = fieldsOf[type].split(/\s+/);
  return new Struct(
    Object.fromEntries(names.map((name) => [name, name in own ? own[name] : unlessEmpty((data as JsonObject)[name])])),
  );
}

function digestOfJson(value: GoValue): string {
  return `sha256:${sha256(`${goJson(value)}\n`)}`;
}

export function configDigest(values: JsonObject = {}): string {
  return `sha256:${sha256(Object.keys(values).length > 0 ? goYaml(values) : '')}`;
}

/** Of a stored revision, without its test hooks, whose runs change it. */
export function releaseDigest(release: HelmRelease, ociDigest?: string): string {
  const { name, version, info, chart, config, manifest = '', namespace } = release;
  const hooks = (release.hooks ?? []).filter(({ events }) => !events?.includes('test'));
  return digestOfJson(
    new Struct({
      name,
      version,
      info: struct('info', info, {
        first_deployed: goTime(info.first_deployed),
        last_deployed: goTime(info.last_deployed),
        deleted: goTime(info.deleted),
      }),
      chartMetadata: chartMetadata(chart.metadata),
      config: unlessEmpty(config) ?? null,
      manifest,
      hooks: unlessEmpty(hooks.map(hookStruct)) ?? null,
      namespace,
      ociDigest,
    }),
  );
}

function chartMetadata(metadata: JsonObject): Struct {
  const { maintainers, dependencies } = metadata as Record<string, JsonObject[] | undefined>;
  const dependency = (data: JsonObject): Struct =>
    struct('dependency', data, { name: data.name ?? '', repository: data.repository ?? '' });
  return struct('chart', metadata, {
    maintainers: unlessEmpty(maintainers?.map((data) => struct('maintainer', data))),
    dependencies: unlessEmpty(dependencies?.map(dependency)),
  });
}

function hookStruct(hook: Hook): Struct {
  const { started_at, completed_at, phase = '' } = hook.last_run ?? {};
  const run = { started_at: goTime(started_at), completed_at: goTime(completed_at), phase };
  return struct('hook', hook, { last_run: struct('hookRun', {}, run) });
}

/** Go drops the zeros at the end of a fraction of a second. */
function goTime(time: string | undefined): string | undefined {
  if (!time || time.startsWith('0001-01-01')) return undefined;
  return time.replace(/\.(\d*?)0*(?=[Z+-])/, (_, digits: string) => digits && `.${digits}`).replace(/\+00:00$/, 'Z');
}

export function postRenderDigests({ postRenderers, commonMetadata }: ReleaseFields): {
  postRenderers?: string;
  commonMetadata?: string;
} {
  const renderers = postRenderers?.map(({ kustomize }) => {
    const { patches, images, patchesStrategicMerge, patchesJson6902 } = kustomize ?? {};
    const fields = new Struct({
      patches: unlessEmpty(
        patches?.map(({ patch, target }) => new Struct({ patch, target: target && struct('selector', target) })),
      ),
      images: unlessEmpty(images?.map((image) => struct('image', image))),
      patchesStrategicMerge: unlessEmpty(patchesStrategicMerge),
      patchesJson6902: unlessEmpty(patchesJson6902),
    });
    return new Struct({ kustomize: kustomize && fields });
  });
  const { annotations, labels } = commonMetadata ?? {};
  return {
    postRenderers: renderers && digestOfJson(renderers),
    commonMetadata:
      commonMetadata &&
      digestOfJson(new Struct({ annotations: unlessEmpty(annotations), labels: unlessEmpty(labels) })),
  };
}
