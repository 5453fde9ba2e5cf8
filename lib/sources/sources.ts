import { LRUCache } from 'lru-cache';
import type { KubeClient } from '../kube/client.ts';
import type { Chart, ChartOrigin, ChartPackage, ChartSource, ResolvedChart, SourceAccess } from '../release/chart.ts';
import { keptId } from '../release/packages.ts';
import { digestOf, type Json } from '../util/json.ts';
import type { Settings } from '../settings/settings.ts';
import { openArchiveUrl } from './archive-url.ts';
import { Artifacts } from './artifact/artifacts.ts';
import type { ChartContent } from './chart/archive.ts';
import { TreeCharts } from './chart/in-tree.ts';
import { prepare, suffixedVersion } from './chart/prepare.ts';
import { treeOfCheckout } from './chart/trees.ts';
import { mebibyte, sizeLimit, within } from './errors.ts';
import { Flights } from './flights.ts';
import { GitCharts } from './git/charts.ts';
import { HttpClient, jsonOf } from './http/client.ts';
import { inTime } from './http/deadline.ts';
import { Documents } from './http/documents.ts';
import { type LocalOrigin, openLocal } from './local.ts';
import { type AwsLogin, withheldFromTenants } from './oci/login.ts';
import { Registries } from './oci/registries.ts';
import type { Call, Pin, Remote } from './remote.ts';
import { Repositories } from './repository/repositories.ts';
import { SharedSourceState } from './state/shared.ts';
import { compareVersions, parseVersion } from './versions.ts';

export { pruneSourceStates } from './state/store.ts';

export interface SourcesOptions {
  settings: Settings;
  /** True in Lambda, whose runtime API listens there. */
  refuseLoopback: boolean;
  awsLogin?: AwsLogin;
}

export interface SourceContext {
  signal: AbortSignal;
  /** Where the state that workers share about sources is kept, under helmq's own identity; absent for offline commands. */
  kube?: KubeClient;
  /** Reads source-controller's artifacts through the API server. By default `kube` does. */
  reader?: KubeClient;
}

interface PinnedChart extends ResolvedChart {
  pin: Pin;
  /** What forced the look forces the download too. */
  refreshToken?: string;
  /** Set for a chart that needs no server. */
  read?: (call: Call) => Promise<ChartContent>;
}

const chartCacheBytes = 64 * mebibyte;

const isLocal = (origin: ChartOrigin): origin is LocalOrigin => origin.type === 'inline' || origin.type === 'folder';

/** All but the pin that decides what the chart holds. */
function shapeOf({ origin, valuesFiles, versionSuffix }: ChartSource): unknown {
  const isInTree = origin.type === 'git' || (origin.type === 'artifact' && origin.path !== undefined);
  const tree = isInTree && [origin.path, origin.type === 'git' ? origin.submodules : undefined];
  return [tree || (origin.type === 'oci' && origin.layerMediaType) || null, valuesFiles, versionSuffix];
}

const accessOf = (origin: ChartOrigin): SourceAccess => ('access' in origin ? origin.access : {});

function cacheKey(source: ChartSource, pin: Pin): string {
  const { origin, dependencyAccess, skipSchemas, rules } = source;
  const place = origin.type === 'artifact' ? origin.folder : 'url' in origin ? origin.url : undefined;
  const server = place && [place, accessOf(origin), dependencyAccess, rules];
  return digestOf([pin.identity, pin.digest ?? pin.revision, pin.tag, server, shapeOf(source), skipSchemas]);
}

/** Whether a chart that is not downloaded yet could hold the files of a known one. */
function mayBeRepackaged({ origin, versionSuffix }: ChartSource, { pin }: PinnedChart, known: ChartPackage): boolean {
  // source-controller packs its artifacts itself, so their digests say little.
  if (origin.type === 'artifact' && !pin.version) return true;
  // A chart in Git or a folder is never packaged, and a digest in the version makes every archive another chart.
  if (origin.type === 'git' || origin.type === 'folder' || versionSuffix?.revision) return false;
  const [announced, had] = [pin.version ?? pin.tag?.replaceAll('_', '+') ?? '', known.version].map(parseVersion);
  return !announced || !had || compareVersions(announced, had) === 0;
}

async function reported<T>({ field }: ChartSource, { signal }: SourceContext, work: () => Promise<T>): Promise<T> {
  signal.throwIfAborted();
  return work().catch((error: unknown) => {
    signal.throwIfAborted();
    return within(field)(error);
  });
}

/** Finds and fetches charts. One lives as long as the process, and holds its caches. */
export class Sources {
  readonly #settings: Settings;
  readonly #http: HttpClient;
  readonly #documents: Documents;
  readonly #registries: Registries;
  readonly #repositories: Repositories;
  readonly #trees: TreeCharts;
  readonly #git: GitCharts;
  readonly #artifacts: Artifacts;
  readonly #sharedState: SharedSourceState;
  readonly #loads = new Flights<Chart>();
  readonly #charts = new LRUCache<string, Chart>({
    maxSize: chartCacheBytes,
    // A small archive may be a view of a larger block of memory.
    sizeCalculation: ({ archive, crdsArchive }) => archive.buffer.byteLength + (crdsArchive?.buffer.byteLength ?? 0),
  });

  constructor({ settings, refuseLoopback, awsLogin }: SourcesOptions) {
    this.#settings = settings;
    this.#http = new HttpClient(settings, refuseLoopback);
    this.#documents = new Documents(this.#http, settings, sizeLimit(settings, 'maxArchiveMib').bytes);
    this.#registries = new Registries(this.#http, settings, withheldFromTenants(awsLogin, settings));
    this.#repositories = new Repositories(this.#http, this.#registries, settings);
    this.#trees = new TreeCharts(this.#repositories, settings);
    this.#git = new GitCharts(this.#http, this.#trees, settings);
    this.#artifacts = new Artifacts(this.#http, this.#trees, settings);
    this.#sharedState = new SharedSourceState(settings);
  }

  /** Finds the one chart that a source stands for now. If it has the files of a `known` chart, it has that one's ID. */
  async resolve(source: ChartSource, context: SourceContext, known: ChartPackage[] = []): Promise<ResolvedChart> {
    const chart = await this.#pin(source, context);
    const isKnown = known.some(({ id }) => id === chart.id);
    if (isKnown || !known.some((each) => mayBeRepackaged(source, chart, each))) return chart;
    const find = async (): Promise<string> => (await this.load(source, chart, context)).filesDigest;
    const filesDigest = chart.read
      ? await find()
      : await this.#sharedState.remember(
          this.#open(source, context),
          `files-${cacheKey(source, chart.pin)}`,
          context,
          find,
        );
    return { ...chart, id: keptId(known, chart.id, filesDigest) };
  }

  #pin(source: ChartSource, context: SourceContext): Promise<PinnedChart> {
    return reported(source, context, async (): Promise<PinnedChart> => {
      const found = await this.#find(source, context);
      const { identity, version, revision } = found.pin;
      const id = digestOf([identity, shapeOf(source)]);
      return {
        ...found,
        id,
        revision,
        refreshToken: source.refreshToken,
        version: version && suffixedVersion(version, source, found.pin),
      };
    });
  }

  /** Gets the chart. `resolved` is the very object that `resolve` gave, not a stored copy. */
  load(source: ChartSource, resolved: ResolvedChart, context: SourceContext): Promise<Chart> {
    return reported(source, context, async () => {
      const { pin, read, refreshToken } = resolved as PinnedChart;
      const key = cacheKey(source, pin);
      const cached = this.#charts.get(key);
      if (cached) return cached;

      const build = (call: Call, fetch: (call: Call) => Promise<ChartContent>): Promise<Chart> =>
        this.#loads.join(key, call.signal, async (signal) => {
          const content = await fetch({ ...call, signal });
          const chart = await prepare(content, source, pin, (url) => this.#fetchSchema(url, source.origin, { signal }));
          this.#charts.set(key, chart);
          return chart;
        });
      if (read) return inTime('loading the chart', this.#settings, context, (call) => build(call, read));
      const remote = this.#open(source, context);
      return this.#sharedState.download(remote, { chart: key, pin, refreshToken }, context, (call) =>
        build(call, (shared) => remote.fetch(pin, shared)),
      );
    });
  }

  async #find(source: ChartSource, context: SourceContext): Promise<Omit<PinnedChart, 'id'>> {
    if (source.origin.type === 'checkout') {
      const [tree, { path }] = [treeOfCheckout(source.origin.root), source.origin];
      const identity = await this.#trees.digest(tree, path, source);
      return { pin: { identity }, read: (call) => this.#trees.content(tree, path, source, call) };
    }
    if (isLocal(source.origin)) {
      const { identity, read } = await openLocal(source.origin, this.#settings);
      return { pin: { identity }, read, nextPollAt: source.pollMs && Date.now() + source.pollMs };
    }
    const remote = this.#open(source, context);
    return remote.fixed ? { pin: remote.fixed } : this.#sharedState.look(remote, source, context);
  }

  #open(source: ChartSource, { kube, reader = kube }: SourceContext): Remote {
    const { origin, rules } = source;
    switch (origin.type) {
      case 'archive':
        return openArchiveUrl(origin, this.#documents, this.#settings);
      case 'repository':
        return this.#repositories.open(origin, rules);
      case 'oci':
        return this.#registries.open(origin, rules);
      case 'git':
        return this.#git.open(origin, source);
      case 'artifact':
        return this.#artifacts.open(origin, source, reader);
      default:
        throw new Error(`a chart of the type ${origin.type} has no server`);
    }
  }

  async #fetchSchema(url: URL, origin: ChartOrigin, call: Call): Promise<Json> {
    const { ca, proxyUrl } = accessOf(origin);
    const request = {
      url,
      access: { ca, proxyUrl },
      limit: sizeLimit(this.#settings, 'maxArchiveMib'),
      compress: true,
    };
    return jsonOf(await this.#documents.get(request, call)) as Json;
  }
}
