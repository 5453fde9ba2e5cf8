import { LRUCache } from 'lru-cache';
import { ReleaseError } from '../../failures/failure.ts';
import type { KubeClient } from '../../kube/client.ts';
import type { ChartOrigin, ChartSource } from '../../release/chart.ts';
import type { Settings } from '../../settings/settings.ts';
import { Allowance, entriesOf, unpack } from '../chart/archive.ts';
import type { Tree } from '../chart/folder.ts';
import type { TreeCharts } from '../chart/in-tree.ts';
import { treeOfFiles } from '../chart/trees.ts';
import { sizeLimit } from '../errors.ts';
import { Downloads } from '../flights.ts';
import type { HttpClient } from '../http/client.ts';
import type { Call, Remote } from '../remote.ts';
import { ArtifactDownloads } from './download.ts';

type Origin = Extract<ChartOrigin, { type: 'artifact' }>;

// Long enough for all the releases that one commit wakes.
const keptMs = 60_000;

/** source-controller packs no links. */
async function openTarball(tarball: Buffer, allowance: Allowance): Promise<Tree> {
  const entries = (await entriesOf(tarball, allowance)).filter(({ link }) => !link);
  return treeOfFiles(entries.map(({ name, data }) => [name, data]));
}

/** Charts in what source-controller has fetched: a chart's archive, or a tarball of a repository or a bucket. */
export class Artifacts {
  readonly #downloads: ArtifactDownloads;
  readonly #flights: Downloads<Buffer>;
  readonly #kept: LRUCache<string, Buffer>;
  readonly #trees: TreeCharts;
  readonly #settings: Settings;

  constructor(http: HttpClient, trees: TreeCharts, settings: Settings) {
    this.#downloads = new ArtifactDownloads(http, settings);
    this.#flights = new Downloads(settings);
    this.#kept = new LRUCache({
      maxSize: sizeLimit(settings, 'maxGitMib').bytes,
      sizeCalculation: ({ length }) => length || 1,
      ttl: keptMs,
      ttlAutopurge: true,
    });
    this.#trees = trees;
    this.#settings = settings;
  }

  open({ folder, path, ref: artifact }: Origin, source: ChartSource, kube?: KubeClient): Remote {
    if ('lacking' in artifact) throw new ReleaseError('Blocked', artifact.lacking);
    const { url, digest, revision } = artifact;
    const limit = sizeLimit(this.#settings, path === undefined ? 'maxArchiveMib' : 'maxGitMib');
    const key = `${folder} ${digest}`;
    const download = async (call: Call): Promise<Buffer> =>
      this.#kept.get(key) ??
      this.#flights.join(key, call.signal, async (signal) => {
        const body = await this.#downloads.get({ artifact, folder, limit, kube }, { signal });
        if (path !== undefined) this.#kept.set(key, body);
        return body;
      });
    const pin = { identity: `${revision} ${digest}`, digest, revision };
    const server = { url: url.replace(/[^/]*$/, ''), access: {}, question: [digest, path] };
    if (path === undefined) {
      const fixed = { ...pin, tag: /^(.+)@/.exec(revision)?.[1] };
      return {
        ...{ ...server, fixed, look: () => Promise.resolve(fixed) },
        fetch: async (_, call) => unpack(await download(call), new Allowance(this.#settings), { allowBare: true }),
      };
    }

    const tree = async (call: Call): Promise<Tree> => openTarball(await download(call), new Allowance(this.#settings));
    return {
      ...server,
      fixed: source.versionSuffix?.revision ? pin : undefined,
      look: async (call, previous) => {
        if (previous?.revision === revision) return previous;
        const { name, version } = await this.#trees.metadata(await tree(call), path);
        return { ...pin, identity: `${name} ${version}`, version };
      },
      fetch: async (_, call) => this.#trees.content(await tree(call), path, source, call),
    };
  }
}
