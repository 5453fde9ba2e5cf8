import type { Dialect, Inputs } from '../dialects/dialect.ts';
import { readSpec } from '../dialects/read-spec.ts';
import { ReleaseError, type Step } from '../failures/failure.ts';
import type { ManifestObject } from '../helm/manifest.ts';
import type { HelmRelease } from '../helm/release.ts';
import { OutdatedManifest } from '../helm/render-error.ts';
import type { Capabilities } from '../helm/render-template.ts';
import type { RenderContext } from '../helm/render.ts';
import type { LoadedRevision, StoredRevision } from '../helm/storage.ts';
import type { KubeClient } from '../kube/client.ts';
import type { Chart } from '../release/chart.ts';
import type { KubeObject } from '../release/object.ts';
import { once } from '../util/once.ts';
import type { ReleaseSpec } from '../release/spec.ts';
import type { ReleaseState } from '../release/state.ts';
import { newContext, type RolloutContext } from '../rollout/context.ts';
import { actionFor, baselineRevision, isUnfinished } from '../release/history.ts';
import { renderRevision } from '../rollout/prepare/render.ts';
import type { Settings } from '../settings/settings.ts';
import { Sources, type SourcesOptions } from '../sources/sources.ts';
import { Secrets } from '../values/secrets.ts';

export type ChartSources = Pick<Sources, 'resolve' | 'load'>;

/** What inspections share. */
export interface Inspector {
  settings: Settings;
  /** Without one, `lookup` finds nothing and every release is an install. */
  kube?: KubeClient;
  capabilities?: Capabilities;
  sources?: ChartSources;
  signal?: AbortSignal;
  /** Whoever runs the command may not act as the release's ServiceAccount. */
  actsAsCaller?: boolean;
}

/** A resource to look at, from the cluster or from a file. */
export interface Subject {
  dialect: Dialect;
  resource: KubeObject;
  inputs: Inputs;
  /** From its record, if it has one. */
  state?: ReleaseState;
  /** The resource in the cluster, where `resource` is from a file. */
  live?: KubeObject;
}

/** A source that asks for the AWS login gets that of whoever runs the command. */
export function sourcesOnThisMachine(settings: Settings): Sources {
  const awsLogin: SourcesOptions['awsLogin'] = async (host) => (await import('../aws/ecr.ts')).ecrLogin(host);
  return new Sources({ settings, refuseLoopback: false, awsLogin });
}

/** The first steps of a pass over one release, each taken when it is needed. It writes nothing. */
export class Inspection {
  readonly subject: Subject;
  readonly settings: Settings;
  /** With the rights of whoever runs the command. */
  readonly kube?: KubeClient;
  readonly signal: AbortSignal;
  readonly secrets: Secrets;
  /** Where the result may differ from the reconciler's. */
  readonly limits = new Set<string>();
  /** The step that a failure belongs to, and its action once that is known. */
  step: Step = 'spec';
  action?: 'install' | 'upgrade';
  /** Kept by `nextRevision`, which several parts of a preview ask for. */
  nextRevision?: Promise<{ release: HelmRelease; crds: ManifestObject[] }>;
  readonly #sources: ChartSources;
  readonly #alone: RenderContext;
  readonly actsAsCaller: boolean;

  /** Inspections that are shown together share their `secrets`. */
  constructor(inspector: Inspector, subject: Subject, secrets = new Secrets()) {
    this.secrets = secrets;
    const {
      settings,
      kube,
      sources,
      capabilities,
      actsAsCaller = false,
      signal = new AbortController().signal,
    } = inspector;
    this.#alone = { settings, signal, capabilities };
    this.actsAsCaller = actsAsCaller;
    this.subject = subject;
    this.settings = settings;
    this.kube = kube?.scoped({ signal });
    this.signal = signal;
    this.#sources = sources ?? sourcesOnThisMachine(settings);
  }

  readonly mask = (text: string): string => this.secrets.mask(text);

  readonly spec = once(async (): Promise<ReleaseSpec> => {
    const { dialect, resource, inputs } = this.subject;
    const spec = await readSpec(dialect, resource, inputs);
    this.secrets.addValues(spec.values);
    return spec;
  });

  readonly chart = once(async (): Promise<Chart & { id: string }> => {
    const { chart: source } = await this.spec();
    this.step = 'source';
    // Given a cluster, the sources would write what they learn to it.
    const context = { signal: this.signal, reader: this.kube };
    if (source.needsPeer && source.origin.type !== 'artifact')
      this.limits.add(
        `its chart is fetched directly, without what source-controller does for ${source.needsPeer.join(' and ')}`,
      );
    const resolved = await this.#sources.resolve(source, context);
    return { ...(await this.#sources.load(source, resolved, context)), id: resolved.id };
  });

  /** Acts with the release's rights. Undefined without a cluster. */
  readonly context = once(async (): Promise<RolloutContext | undefined> => {
    const { target, actor } = await this.spec();
    const { kube, settings, signal, secrets } = this;
    const acting = this.actsAsCaller ? { ...actor, serviceAccount: undefined } : actor;
    return kube && newContext({ kube, settings, signal, secrets }, target, acting);
  });

  readonly history = once(async (): Promise<StoredRevision[]> => {
    const context = await this.context();
    this.step = 'history';
    const history = (await context?.store.history()) ?? [];
    this.action = actionFor(history);
    return history;
  });

  /** The revision whose objects are live. */
  readonly baseline = once(async (): Promise<LoadedRevision | undefined> => {
    const number = baselineRevision(await this.history())?.number;
    return number === undefined ? undefined : (await this.context())?.store.load(number);
  });

  async renderContext(): Promise<RenderContext> {
    return (await this.context()) ?? this.#alone;
  }

  /** The next revision, of the spec with any changes. */
  async render(changes: Partial<ReleaseSpec> = {}): Promise<HelmRelease> {
    const [spec, chart] = [{ ...(await this.spec()), ...changes }, await this.chart()];
    const history = await this.history();
    const context = await this.renderContext();
    this.step = 'render';
    const asInstall = (reason: string): Promise<HelmRelease> => {
      this.limits.add(`rendered as an install, because ${reason}`);
      return renderRevision(spec, chart, 'install', context);
    };
    const [newest, action] = [history.at(-1), actionFor(history)];
    if (action === 'upgrade' && newest && isUnfinished(newest))
      return asInstall(`revision ${newest.number} is ${newest.status}`);
    return renderRevision(spec, chart, action, context).catch((error: unknown) => {
      // The reconciler mends the stored manifest, which is a write.
      if (error instanceof OutdatedManifest) return asInstall('the deployed revision names an API that is gone');
      throw error;
    });
  }

  /** For a chart whose objects Helm will not give while it asks the cluster about their kinds. */
  async renderAlone(changes: Partial<ReleaseSpec> = {}): Promise<HelmRelease> {
    return renderRevision({ ...(await this.spec()), ...changes }, await this.chart(), 'install', this.#alone);
  }
}

export function isUnservedKind(error: unknown): error is ReleaseError {
  return error instanceof ReleaseError && error.kind === 'Blocked' && error.object?.name === '';
}
