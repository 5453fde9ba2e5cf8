import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { setImmediate } from 'node:timers/promises';
import type { HttpClient as GitHttp, TreeEntry } from 'isomorphic-git';
import { LRUCache } from 'lru-cache';
import { ReleaseError } from '../../failures/failure.ts';
import type { SourceAccess } from '../../release/chart.ts';
import { digestOf } from '../../util/json.ts';
import type { Settings } from '../../settings/settings.ts';
import { firstLine, permanent, type SizeLimit, sizeLimit, transient } from '../errors.ts';
import { Downloads, Flights, unlessAborted } from '../flights.ts';
import { expectSuccess, type HttpClient } from '../http/client.ts';
import { authorizationOf, httpUrl, sameServer, shown } from '../http/url.ts';
import type { Call } from '../remote.ts';
import { githubAppAuthorization } from './github-app.ts';
import { memoryFs } from './memory-fs.ts';
import type { RemoteRef } from './refs.ts';

export interface GitServer {
  url: URL;
  access: SourceAccess;
}

/** The objects of one fetched commit. */
export interface GitObjects {
  tree: (id: string) => Promise<TreeEntry[]>;
  blob: (id: string) => Promise<Buffer>;
  /** The committer's time, in epoch seconds. */
  committedAt: () => Promise<number>;
}

type Files = Map<string, Buffer>;

const gitdir = '/git';

// The library gets a stand-in, so it can neither rewrite the real URL nor quote its credentials.
const standIn = 'http://repository.invalid';

function explained(url: URL, { signal }: Call): (error: unknown) => never {
  return (error) => {
    signal.throwIfAborted();
    if (error instanceof ReleaseError) throw error;
    if ((error as { code?: string }).code === 'SmartHttpError')
      throw permanent(`${shown(url)} is not a Git repository`);
    throw transient(`${shown(url)}: ${firstLine(error)}`);
  };
}

/** Speaks Git's smart HTTP protocol through the guarded client. */
export class GitClient {
  readonly #http: HttpClient;
  readonly #limit: SizeLimit;
  readonly #fetched: LRUCache<string, Files>;
  readonly #fetches = new Flights<Files>();
  readonly #listings: Downloads<RemoteRef[]>;
  /** An installation token lasts an hour. */
  readonly #appLogins = new LRUCache<string, string>({ max: 100, ttl: 30 * 60_000 });

  constructor(http: HttpClient, settings: Settings) {
    this.#http = http;
    this.#listings = new Downloads(settings);
    this.#limit = sizeLimit(settings, 'maxGitMib');
    const sizeCalculation = (files: Files): number => files.values().reduce((sum, data) => sum + data.length, 1);
    this.#fetched = new LRUCache({ max: 100, maxSize: this.#limit.bytes, sizeCalculation });
  }

  listRefs(server: GitServer, prefix: string, call: Call): Promise<RemoteRef[]> {
    return this.#listings.join(digestOf([server.url.href, server.access, prefix]), call.signal, async (signal) => {
      const git = await import('isomorphic-git');
      const shared = { ...call, signal };
      const http = await this.#transport(server, shared);
      return git.listServerRefs({ http, url: standIn, prefix, peelTags: true }).catch(explained(server.url, shared));
    });
  }

  async open(server: GitServer, commit: string, call: Call): Promise<GitObjects> {
    const key = digestOf([server.url.href, server.access, commit]);
    const files =
      this.#fetched.get(key) ??
      (await this.#fetches.join(key, call.signal, (signal) => this.#fetch(server, commit, { ...call, signal })));
    this.#fetched.set(key, files);
    const git = await import('isomorphic-git');
    const repository = { fs: memoryFs(files), gitdir, cache: {} };
    const read = async <T>(work: () => Promise<T>): Promise<T> => {
      await setImmediate();
      call.signal.throwIfAborted();
      return work().catch((error: unknown) => {
        this.#fetched.delete(key);
        return explained(server.url, call)(error);
      });
    };
    return {
      tree: (oid) => read(async () => (await git.readTree({ ...repository, oid })).tree),
      blob: (oid) => read(async () => Buffer.from((await git.readBlob({ ...repository, oid })).blob)),
      committedAt: () =>
        read(async () => (await git.readCommit({ ...repository, oid: commit })).commit.committer.timestamp),
    };
  }

  async #fetch(server: GitServer, commit: string, call: Call): Promise<Files> {
    const git = await import('isomorphic-git');
    const config = `[remote "origin"]\n\turl = ${standIn}\n\tfetch = +refs/heads/*:refs/remotes/origin/*\n`;
    const files: Files = new Map([[`${gitdir}/config`, Buffer.from(config)]]);
    const absent = permanent(`${shown(server.url)} has no commit ${commit}`);
    const http = await this.#transport(server, call, (body) => {
      if (/^[0-9a-f]{4}ERR .*not our ref/.test(body.toString('latin1', 0, 200))) throw absent;
    });
    // Indexing a pack never waits for I/O, so without a pause it would starve the lock's renewal.
    const onProgress = async ({ phase }: { phase: string }): Promise<void> => {
      await setImmediate();
      if (phase === 'Resolving deltas') call.signal.throwIfAborted();
    };
    const options = { fs: memoryFs(files), gitdir, http, remote: 'origin', ref: commit, remoteRef: commit, onProgress };
    const fetch = git.fetch({ ...options, singleBranch: true, depth: 1 });
    const { fetchHead } = await unlessAborted(fetch, call.signal).catch(explained(server.url, call));
    if (!fetchHead) throw absent;
    return files;
  }

  async #transport(server: GitServer, call: Call, inspect?: (body: Buffer) => void): Promise<GitHttp> {
    const { access } = server;
    const login = await this.#authorization(server, call);
    let base = server.url;
    return {
      request: async ({ url: asked, method, headers, body }) => {
        const { pathname, search } = new URL(asked);
        const url = httpUrl(base.pathname.replace(/\/+$/, '').replace(/^\/+/, '/') + pathname + search, base);
        const request = {
          url,
          method,
          headers: { ...headers, 'user-agent': 'git/helmq' },
          body: body && (await buffer(Readable.from(body))),
          authorization: sameServer(server.url, url) ? login : undefined,
        };
        const response = expectSuccess(
          await this.#http.send({ ...request, access, limit: this.#limit, compress: true }, call),
        );
        // As in Git, a redirect of the first request moves the whole repository.
        base = new URL(response.url);
        base.pathname = base.pathname.replace(/\/(info\/refs|git-upload-pack)$/, '');
        inspect?.(response.body);
        return {
          url: asked,
          statusCode: response.status,
          statusMessage: 'OK',
          headers: response.headers as Record<string, string>,
          body: Readable.from([response.body])[Symbol.asyncIterator]() as AsyncIterableIterator<Uint8Array>,
        };
      },
    };
  }

  async #authorization({ url, access }: GitServer, call: Call): Promise<string | undefined> {
    if (!access.githubApp) return authorizationOf(access, url);
    const key = digestOf(access.githubApp);
    const kept = this.#appLogins.get(key);
    if (kept) return kept;
    const login = await githubAppAuthorization(access.githubApp, (request) =>
      this.#http.send({ ...request, access, limit: this.#limit }, call),
    );
    this.#appLogins.set(key, login);
    return login;
  }
}
