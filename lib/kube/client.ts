import { text } from 'node:stream/consumers';
import { fromJson, toJson } from '../util/json.ts';
import { apiVersionOf, type KubeObject, type ObjectMeta, type ResourceType } from '../release/object.ts';
import type { Connection } from './connection.ts';
import { Discovery, type ServedType } from './discovery.ts';
import { ignoring } from './error.ts';
import { type HttpRequest, type Query, Transport } from './transport.ts';
import type { Response } from './multiplex.ts';

export interface Address {
  type: ResourceType;
  namespace?: string;
  /** Left out for a collection. */
  name?: string;
  subresource?: string;
}

export interface ClientScope {
  signal?: AbortSignal;
  /** Runs before every attempt at a write, and throws to forbid it. */
  beforeWrite?: () => void;
  impersonate?: string;
  /** Stands around every request. */
  around?: (request: HttpRequest, send: (request: HttpRequest) => Promise<Response>) => Promise<Response>;
}

export interface WriteOptions {
  dryRun?: boolean;
  fieldManager?: string;
  fieldValidation?: 'Strict' | 'Warn';
  force?: boolean;
  /** Spares the server the encoding of the whole object. The answer then holds only `metadata`. */
  metadataOnly?: boolean;
  onWarning?: (warning: string) => void;
}

export interface ListOptions {
  labelSelector?: string;
  fieldSelector?: string;
  metadataOnly?: boolean;
}

export interface DeleteOptions {
  propagationPolicy?: 'Background' | 'Foreground' | 'Orphan';
  preconditions?: { uid?: string; resourceVersion?: string };
}

export interface Page<T> {
  items: T[];
  metadata: { resourceVersion: string; continue?: string };
}

const patchTypes = {
  apply: 'application/apply-patch+yaml',
  merge: 'application/merge-patch+json',
  strategic: 'application/strategic-merge-patch+json',
  json: 'application/json-patch+json',
};

export type PatchType = keyof typeof patchTypes;

export const acceptMetadata = 'application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json';
export const acceptMetadataList = 'application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json';

export function pathOf({ type, namespace, name, subresource }: Address): string {
  const scope = type.namespaced && namespace ? ['namespaces', namespace] : [];
  const segments = [...scope, type.plural, name, subresource].filter((segment) => segment !== undefined);
  // A URL would resolve these to another object's path.
  if (segments.some((segment) => /^\.{0,2}$/.test(segment))) throw new Error(`"${name}" is no name for a ${type.kind}`);
  return `/${type.group ? 'apis' : 'api'}/${apiVersionOf(type)}/${segments.map(encodeURIComponent).join('/')}`;
}

export class KubeClient {
  readonly #transport: Transport;
  readonly #discovery: Discovery;
  readonly scope: ClientScope;

  static connect(connection: Connection): KubeClient {
    return new KubeClient(new Transport(connection), new Discovery(), {});
  }

  private constructor(transport: Transport, discovery: Discovery, scope: ClientScope) {
    this.#transport = transport;
    this.#discovery = discovery;
    this.scope = scope;
  }

  get connection(): Connection {
    return this.#transport.connection;
  }

  /** The same connections and discovery, under a signal, a guard or another identity. */
  scoped(scope: ClientScope): KubeClient {
    return new KubeClient(this.#transport, this.#discovery, { ...this.scope, ...scope });
  }

  close(): void {
    this.#transport.close();
  }

  async open(request: HttpRequest): Promise<Response> {
    const { signal, impersonate, beforeWrite, around = (whole, send) => send(whole) } = this.scope;
    signal?.throwIfAborted();
    const beforeSend = request.method === 'GET' ? undefined : beforeWrite;
    beforeSend?.();
    return around({ signal, impersonate, beforeSend, ...request }, (whole) => this.#transport.open(whole));
  }

  async request<T>(request: HttpRequest, onWarning?: (warning: string) => void): Promise<T> {
    const response = await this.open(request);
    for (const header of response.headersDistinct.warning ?? []) {
      onWarning?.(header.replace(/^299 \S+ "(.*)"$/, '$1').replace(/\\(.)/g, '$1'));
    }
    return fromJson(await text(response)) as T;
  }

  readonly #fetch = <T>(path: string): Promise<T> => this.request<T>({ method: 'GET', path });

  typeOf(apiVersion: string, kind: string): Promise<ServedType | undefined> {
    return this.#discovery.find(this.#fetch, apiVersion, kind);
  }

  typeInGroup(group: string, kind: string): Promise<ServedType | undefined> {
    return this.#discovery.findInGroup(this.#fetch, group, kind);
  }

  forgetDiscovery(): void {
    this.#discovery.forget();
  }

  /** Resolves to `undefined` when the object does not exist. */
  get<T = KubeObject>(address: Address): Promise<T | undefined> {
    return this.#fetch<T>(pathOf(address)).catch(ignoring(404));
  }

  async getMetadata(address: Address): Promise<ObjectMeta | undefined> {
    const request = { method: 'GET', path: pathOf(address), accept: acceptMetadata } as const;
    return (await this.request<KubeObject>(request).catch(ignoring(404)))?.metadata;
  }

  async *pages<T = KubeObject>(
    address: Address,
    { metadataOnly, ...selectors }: ListOptions = {},
  ): AsyncIterable<Page<T>> {
    const accept = metadataOnly ? acceptMetadataList : undefined;
    let next: string | undefined;
    do {
      const query = { ...selectors, limit: 500, continue: next };
      const page: Page<T> = await this.request({ method: 'GET', path: pathOf(address), query, accept });
      yield { ...page, items: page.items ?? [] };
      next = page.metadata.continue;
    } while (next);
  }

  /** Items of built-in kinds come without `apiVersion` and `kind`. */
  async list<T = KubeObject>(address: Address, options?: ListOptions): Promise<T[]> {
    return (await Array.fromAsync(this.pages<T>(address, options))).flatMap((page) => page.items);
  }

  create<T = KubeObject>({ type, namespace }: Address, body: object, options?: WriteOptions): Promise<T> {
    return this.#write('POST', { type, namespace }, body, options);
  }

  replace<T = KubeObject>(address: Address, body: object, options?: WriteOptions): Promise<T> {
    return this.#write('PUT', address, body, options);
  }

  patch<T = KubeObject>(address: Address, type: PatchType, body: object, options?: WriteOptions): Promise<T> {
    return this.#write('PATCH', address, body, options, patchTypes[type]);
  }

  /** Resolves to false when the object did not exist. */
  async delete(address: Address, options: DeleteOptions = {}): Promise<boolean> {
    const body = toJson({ propagationPolicy: 'Background', ...options });
    const answer = await this.request({ method: 'DELETE', path: pathOf(address), body }).catch(ignoring(404));
    return answer !== undefined;
  }

  #write<T>(
    method: HttpRequest['method'],
    address: Address,
    body: object,
    { dryRun, metadataOnly, onWarning, ...options }: WriteOptions = {},
    contentType?: string,
  ): Promise<T> {
    const query: Query = { ...options, dryRun: dryRun ? 'All' : undefined };
    const accept = metadataOnly ? acceptMetadata : undefined;
    // The server reads an apply patch as YAML, where these two are line breaks that swallow the spaces around them.
    const json = toJson(body).replaceAll('\u2028', '\\u2028').replaceAll('\u2029', '\\u2029');
    return this.request({ method, path: pathOf(address), query, body: json, contentType, accept }, onWarning);
  }
}
