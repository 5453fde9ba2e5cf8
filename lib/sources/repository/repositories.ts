import type { ChartOrigin, SourceRules } from '../../release/chart.ts';
import type { Settings } from '../../settings/settings.ts';
import { digestOf } from '../../util/json.ts';
import { Allowance, type ChartContent, unpack } from '../chart/archive.ts';
import { permanent, sizeLimit, within } from '../errors.ts';
import { Downloads } from '../flights.ts';
import { acceptArchive, expectSuccess, type HttpClient, type HttpResponse } from '../http/client.ts';
import { Documents } from '../http/documents.ts';
import { authorizationOf, below, httpUrl, sameServer, shown, withoutLogin } from '../http/url.ts';
import type { Registries } from '../oci/registries.ts';
import type { Call, Pin, Remote } from '../remote.ts';
import { bestVersions, parseRange } from '../versions.ts';
import { createdLast, type IndexEntry, IndexFile } from './index-file.ts';

type Origin = Extract<ChartOrigin, { type: 'repository' }>;

/** One release's use of a repository. */
type Request = Origin & SourceRules;

function listedDigest({ digest = '' }: IndexEntry): string | undefined {
  const hex = /^(?:sha256:)?([0-9a-f]{64})$/i.exec(digest)?.[1];
  return hex && `sha256:${hex.toLowerCase()}`;
}

/** Helm repositories: an index.yaml, and the archives that it points at. */
export class Repositories {
  readonly #http: HttpClient;
  readonly #registries: Registries;
  readonly #settings: Settings;
  readonly #documents: Documents;
  readonly #archives: Downloads<HttpResponse>;
  readonly #indexes = new WeakMap<HttpResponse, IndexFile>();

  constructor(http: HttpClient, registries: Registries, settings: Settings) {
    this.#http = http;
    this.#registries = registries;
    this.#settings = settings;
    this.#archives = new Downloads(settings);
    this.#documents = new Documents(http, settings, sizeLimit(settings, 'maxIndexMib').bytes);
  }

  open(origin: Origin, rules: SourceRules = {}): Remote {
    const { url, chart, version, access } = origin;
    if (url.startsWith('oci://')) {
      return this.#registries.open({
        type: 'oci',
        url: `${url.replace(/\/+$/, '')}/${chart}`,
        ref: { semver: version },
        access,
      });
    }
    // A bad range is the release's own fault, whatever state the server is in.
    if (version) parseRange(version);
    const request = { ...origin, ...rules };
    return {
      url,
      access,
      question: rules.latestBuildWins ? [chart, version, 'latest build'] : [chart, version],
      look: (call) => this.#look(request, call),
      fetch: (pin, call) => this.#fetch(request, pin, call),
    };
  }

  async #entry(
    { url, chart, access, latestBuildWins }: Request,
    range: string | undefined,
    call: Call,
  ): Promise<IndexEntry & { url: string; revision: string }> {
    const indexUrl = below(httpUrl(url), 'index.yaml');
    const limit = sizeLimit(this.#settings, 'maxIndexMib');
    const authorization = authorizationOf(access, indexUrl);
    const response = await this.#documents.get({ url: indexUrl, access, authorization, limit, compress: true }, call);
    const index = this.#indexes.get(response) ?? new IndexFile(response.body);
    this.#indexes.set(response, index);
    const entries = await index.entriesOf(chart).catch(within(shown(indexUrl)));
    if (!entries) throw permanent(`${shown(indexUrl)} has no chart named ${JSON.stringify(chart)}`);
    const best = bestVersions(entries, range, `the chart ${JSON.stringify(chart)} in ${shown(url)}`);
    const entry = latestBuildWins ? createdLast(best) : best[0];
    if (!entry.url) throw permanent(`${shown(indexUrl)} gives no URL for ${chart} ${entry.version}`);
    return { ...entry, url: entry.url, revision: response.digest };
  }

  async #look(origin: Request, call: Call): Promise<Pin> {
    const entry = await this.#entry(origin, origin.version, call);
    const { version, url, revision } = entry;
    const digest = listedDigest(entry);
    const mayHoldSecret = /[?@]/.test(url) || url.length > 512;
    const identity = `${origin.chart} ${version} ${digest ?? shown(origin.url)}`;
    return { identity, version, digest, revision, snapshot: revision, url: mayHoldSecret ? undefined : url };
  }

  async #fetch(origin: Request, pin: Pin, call: Call): Promise<ChartContent> {
    const { access } = origin;
    const base = below(httpUrl(origin.url), '');
    const location = pin.url ?? (await this.#entry(origin, pin.version, call)).url;
    if (location.startsWith('oci://')) {
      const isTrusted = access.passCredentials || URL.parse(location)?.host === base.host;
      const ref = /[:@][^/]*$/.test(location) ? {} : { tag: pin.version };
      const remote = this.#registries.open({
        type: 'oci',
        url: location,
        ref,
        access: isTrusted ? access : withoutLogin(access),
      });
      return remote.fetch(remote.fixed ?? (await remote.look(call)), call);
    }
    const url = httpUrl(location, base);
    if (!URL.canParse(location)) url.search = base.search || url.search;
    const authorization = access.passCredentials || sameServer(base, url) ? authorizationOf(access, base) : undefined;
    const limit = sizeLimit(this.#settings, 'maxArchiveMib');
    const request = { url, access, authorization, limit, headers: acceptArchive };
    const { body, digest } = await this.#archives.join(
      digestOf([url.href, access, authorization, pin.digest]),
      call.signal,
      async (signal) => expectSuccess(await this.#http.send(request, { ...call, signal })),
    );
    if (pin.digest && digest !== pin.digest && !origin.allowDigestMismatch) {
      // The pin may be as old as the source's interval, and the chart may have been packaged again since.
      const listed = listedDigest(await this.#entry(origin, pin.version, call)) ?? pin.digest;
      if (digest !== listed) {
        throw permanent(`${shown(url)} has the digest ${digest}, but the repository's index gives ${listed}`);
      }
    }
    return unpack(body, new Allowance(this.#settings)).catch(within(shown(url)));
  }
}
