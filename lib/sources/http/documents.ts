import { LRUCache } from 'lru-cache';
import type { Settings } from '../../settings/settings.ts';
import { digestOf } from '../../util/json.ts';
import { Downloads } from '../flights.ts';
import type { Call } from '../remote.ts';
import { expectSuccess, type HttpClient, type HttpRequest, type HttpResponse } from './client.ts';

const keyOf = ({ url, access, authorization }: HttpRequest): string => digestOf([url.href, access, authorization]);

function validatorsOf({ headers }: HttpResponse): Record<string, string> {
  if (headers.etag) return { 'if-none-match': headers.etag };
  // Last-Modified counts whole seconds, so it cannot show a second change within the second of the download.
  const modified = headers['last-modified'];
  return modified && modified !== headers.date ? { 'if-modified-since': modified } : {};
}

/** Downloads that are kept and revalidated. An unchanged document comes back as the same object. */
export class Documents {
  readonly #http: HttpClient;
  readonly #kept: LRUCache<string, HttpResponse>;
  readonly #downloads: Downloads<HttpResponse>;

  constructor(http: HttpClient, settings: Settings, maxSize: number) {
    this.#downloads = new Downloads(settings);
    this.#http = http;
    this.#kept = new LRUCache({ maxSize, max: 1000, sizeCalculation: ({ body }) => body.length || 1 });
  }

  kept(request: HttpRequest): HttpResponse | undefined {
    return this.#kept.get(keyOf(request));
  }

  get(request: HttpRequest, call: Call): Promise<HttpResponse> {
    const key = keyOf(request);
    return this.#downloads.join(key, call.signal, async (signal) => {
      const kept = this.#kept.get(key);
      const headers = { ...request.headers, ...(kept && validatorsOf(kept)) };
      const response = await this.#http.send({ ...request, headers }, { ...call, signal });
      if (kept && response.status === 304) return kept;
      expectSuccess(response);
      const current = kept?.digest === response.digest ? Object.assign(kept, { headers: response.headers }) : response;
      this.#kept.set(key, current);
      return current;
    });
  }
}
