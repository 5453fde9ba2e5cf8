import { hash } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import type { ChartOrigin, SourceAccess, SourceRules } from '../../release/chart.ts';
import { digestOf } from '../../util/json.ts';
import type { Settings } from '../../settings/settings.ts';
import { Allowance, type ChartContent, unpack } from '../chart/archive.ts';
import { permanent, sizeLimit, within } from '../errors.ts';
import { Downloads } from '../flights.ts';
import { expectSuccess, type HttpClient, type HttpRequest, type HttpResponse, jsonOf } from '../http/client.ts';
import { httpUrl, sameServer, shown } from '../http/url.ts';
import type { Call, Pin, Remote } from '../remote.ts';
import { isFullVersion, parseRange } from '../versions.ts';
import { answerChallenge, type AwsLogin, loginFor } from './login.ts';
import { findLayer, listAt, manifestTypes } from './manifests.ts';
import { checkDigest, parseReference, type Reference, tagOf } from './reference.ts';
import { pickTag } from './tags.ts';

type Origin = Extract<ChartOrigin, { type: 'oci' }>;

interface Target extends Reference {
  name: string;
  base: URL;
  access: SourceAccess;
  /** Set if the login is chosen by it. */
  loginPath?: string;
}

const acceptManifest = { accept: manifestTypes.join(', ') };
/** How a registry, or a proxy before it, answers a HEAD request if it serves only GET. */
const headRefusals = [400, 403, 405, 501];
const maxTags = 200_000;

function verified(response: HttpResponse, digest: string): HttpResponse {
  const actual = digest.startsWith('sha512:')
    ? `sha512:${hash('sha512', expectSuccess(response).body)}`
    : expectSuccess(response).digest;
  if (actual === digest) return response;
  throw permanent(`${shown(response.url)} has the digest ${actual}, not ${digest}`);
}

/** Charts in OCI registries. */
export class Registries {
  readonly #http: HttpClient;
  readonly #settings: Settings;
  readonly #awsLogin?: AwsLogin;
  readonly #blobs: Downloads<HttpResponse>;
  readonly #authorizations = new LRUCache<string, string>({ max: 1000, ttl: 5 * 60_000 });

  constructor(http: HttpClient, settings: Settings, awsLogin?: AwsLogin) {
    this.#http = http;
    this.#settings = settings;
    this.#awsLogin = awsLogin;
    this.#blobs = new Downloads(settings);
  }

  open({ url, ref, layerMediaType, access }: Origin, rules: SourceRules = {}): Remote {
    const reference = parseReference(url);
    const { host, repository } = reference;
    const base = httpUrl(`${access.plainHttp ? 'http' : 'https'}://${host}/v2/${repository}/`);
    const loginPath = rules.loginByPath ? repository : undefined;
    const target = { ...reference, name: `oci://${host}/${repository}`, base, access, loginPath };
    const wanted = ref.digest || ref.semver || ref.tag ? ref : { ...ref, tag: reference.tag, digest: reference.digest };
    // A digest in the URL stands even beside a version, as in Helm.
    const digest = wanted.digest || reference.digest;
    if (wanted.semver && !digest) parseRange(wanted.semver);
    return {
      url: target.name,
      access,
      question: wanted,
      fixed: digest ? { identity: checkDigest(digest), digest, revision: digest } : undefined,
      look: (call) => this.#look(target, wanted, call),
      fetch: (pin, call) => this.#fetch(target, pin.digest ?? '', layerMediaType, call),
    };
  }

  async #look(target: Target, { semver, semverFilter, tag }: Origin['ref'], call: Call): Promise<Pin> {
    // An exact version needs no list of tags, which not every registry gives.
    const exact = semver ? (isFullVersion(semver) && !semverFilter ? semver : undefined) : tag;
    const direct = exact ? await this.#pin(target, tagOf(exact), call) : undefined;
    if (direct) return direct;
    const tags = await this.#tags(target, call);
    const chosen = tag && !semver ? tag : pickTag(tags, semver, semverFilter, target.name);
    const pin = chosen === exact ? undefined : await this.#pin(target, tagOf(chosen), call);
    if (pin) return pin;
    throw permanent(
      `${target.name} has no tag ${JSON.stringify(chosen)}; among its tags are ${tags.slice(-5).join(', ')}`,
    );
  }

  async #pin(target: Target, tag: string, call: Call): Promise<Pin | undefined> {
    // Registries count a GET of a manifest against their pull limits, but not a HEAD.
    const head = await this.#send(target, `manifests/${tag}`, call, { method: 'HEAD', headers: acceptManifest });
    if (head.status === 404) return undefined;
    const announced = headRefusals.includes(head.status)
      ? undefined
      : expectSuccess(head).headers['docker-content-digest'];
    const digest = announced
      ? checkDigest(String(announced))
      : expectSuccess(await this.#send(target, `manifests/${tag}`, call, { headers: acceptManifest })).digest;
    return { identity: digest, digest, tag, revision: `${tag}@${digest}` };
  }

  async #tags(target: Target, call: Call): Promise<string[]> {
    let tags: string[] = [];
    for (let page: string | undefined = 'tags/list'; page;) {
      const response = await this.#send(target, page, call);
      if (response.status === 404)
        throw permanent(`${target.name} does not exist: the registry answered 404 Not Found`);
      const listed = listAt(jsonOf(expectSuccess(response)), 'tags').filter((tag) => typeof tag === 'string');
      tags = tags.concat(listed.filter((tag) => tag.length <= 128));
      if (tags.length > maxTags) throw permanent(`${target.name} has more than ${maxTags} tags`);
      const next = /<([^>]+)>\s*;\s*rel="?next/.exec(String(response.headers.link))?.[1];
      page = next && listed.length > 0 ? httpUrl(next, response.url).href : undefined;
    }
    return tags;
  }

  async #fetch(target: Target, digest: string, mediaType: string | undefined, call: Call): Promise<ChartContent> {
    const name = `${target.name}@${digest}`;
    const readManifest = async (wanted: string): Promise<unknown> =>
      jsonOf(verified(await this.#send(target, `manifests/${wanted}`, call, { headers: acceptManifest }), wanted));
    const layer = await findLayer({ name, digest, mediaType }, readManifest);
    const key = digestOf([target.base.href, target.access, target.loginPath, layer]);
    const { body } = await this.#blobs.join(key, call.signal, async (signal) =>
      verified(await this.#send(target, `blobs/${layer}`, { ...call, signal }), layer),
    );
    return unpack(body, new Allowance(this.#settings), { allowBare: true }).catch(within(name));
  }

  async #send(target: Target, path: string, call: Call, options: Partial<HttpRequest> = {}): Promise<HttpResponse> {
    const { base, access, host, loginPath } = target;
    const send = (request: HttpRequest): Promise<HttpResponse> => this.#http.send(request, call);
    const request = { url: new URL(path, base), access, limit: sizeLimit(this.#settings, 'maxArchiveMib'), ...options };
    if (!sameServer(base, request.url)) return send(request);

    const key = digestOf([base.href, access, loginPath]);
    const response = await send({ ...request, authorization: this.#authorizations.get(key) });
    // A challenge from where a download was redirected to is not the registry's.
    if (response.status !== 401 || !sameServer(base, response.url)) return response;
    const awsLogin = this.#awsLogin;
    const login = await loginFor(host, access, awsLogin && (() => awsLogin(host, target.repository)), loginPath);
    const authorization = await answerChallenge(
      response.headers['www-authenticate'] ?? '',
      login,
      target,
      request,
      send,
    );
    if (!authorization) return response;
    this.#authorizations.set(key, authorization);
    return send({ ...request, authorization });
  }
}
