import { hash, timingSafeEqual } from 'node:crypto';
import type { IncomingHttpHeaders } from 'node:http';

export class Refusal extends Error {
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

export const noSuchRelease = 'helmq has no such release';

export const securityHeaders = {
  'content-security-policy': [
    "default-src 'none'",
    ...['script', 'style', 'img', 'connect'].map((kind) => `${kind}-src 'self'`),
    ...['base-uri', 'form-action', 'frame-ancestors'].map((directive) => `${directive} 'none'`),
    "require-trusted-types-for 'script'",
  ].join('; '),
  'cache-control': 'no-store',
  'cross-origin-opener-policy': 'same-origin',
  'cross-origin-resource-policy': 'same-origin',
  'referrer-policy': 'no-referrer',
  'x-content-type-options': 'nosniff',
};

/** Refuses a name that only resolves to loopback, and another site's script. Any port will do, for SSH tunnels. */
export function checkCaller({ host = '', origin }: IncomingHttpHeaders): void {
  if (!/^(127\.0\.0\.1|localhost|\[::1\])(:\d+)?$/.test(host)) {
    throw new Refusal(403, 'This page answers only to 127.0.0.1 and localhost.');
  }
  if (origin !== undefined && origin !== `http://${host}`) throw new Refusal(403, 'This page answers no other site.');
}

export function checkToken(given: string | null | undefined, token: string): void {
  if (!timingSafeEqual(hash('sha256', given ?? '', 'buffer'), hash('sha256', token, 'buffer'))) {
    throw new Refusal(401, 'Open the address that helmq printed: it has a token that changes with each run.');
  }
}
