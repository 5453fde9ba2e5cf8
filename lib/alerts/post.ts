import http, { type IncomingMessage } from 'node:http';
import https from 'node:https';
import { ReleaseError } from '../failures/failure.ts';
import { unlessAborted } from '../sources/flights.ts';
import { Agents } from '../sources/http/agents.ts';
import { authorizationOf } from '../sources/http/url.ts';
import type { JsonObject } from '../util/json.ts';

/** Why a receiver did not take a message, in words that hold no part of its address. */
export class NotDelivered extends Error {
  /** The receiver answered, and may mind only this one message. */
  readonly isRefusal: boolean;

  constructor(reason: string, isRefusal = false) {
    super(reason);
    this.isRefusal = isRefusal;
  }
}

const agents = new Agents(false);

/** Posts JSON, and resolves with the status. It follows no redirect, which would turn the request into a GET. */
export async function post(url: URL, body: JsonObject, signal: AbortSignal): Promise<number> {
  const authorization = authorizationOf({}, url);
  const headers = {
    'content-type': 'application/json',
    'user-agent': 'helmq',
    ...(authorization && { authorization }),
  };
  const target = Object.assign(new URL(url), { username: '', password: '' });
  try {
    const agent = await unlessAborted(agents.agentFor(url, {}, signal), signal);
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      (url.protocol === 'https:' ? https : http)
        .request(target, { method: 'POST', headers, agent, signal }, resolve)
        .on('error', reject)
        .end(JSON.stringify(body));
    });
    // The answer's body may quote the address.
    response.destroy();
    return response.statusCode ?? 0;
  } catch (error) {
    if (error instanceof ReleaseError) throw new NotDelivered('its address is link-local or unspecified');
    throw new NotDelivered(`cannot reach it: ${codeOf(error)}`);
  }
}

export function expectAccepted(status: number): void {
  if (status >= 200 && status < 300) return;
  const isRefusal = status >= 400 && status < 500 && status !== 429;
  throw new NotDelivered(`it answered ${status} ${http.STATUS_CODES[status] ?? ''}`.trim(), isRefusal);
}

/** Such as ECONNREFUSED or AuthorizationErrorException. An error's message would name the host. */
export function codeOf(error: unknown): string {
  const { code, name } = error as { code?: unknown; name?: unknown };
  return typeof code === 'string' ? code : String(name);
}
