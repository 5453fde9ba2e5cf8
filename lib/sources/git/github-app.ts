import { sign } from 'node:crypto';
import type { SourceAccess } from '../../release/chart.ts';
import { valueAt } from '../../util/json.ts';
import { textOf } from '../chart/metadata.ts';
import { permanent } from '../errors.ts';
import { expectSuccess, type HttpRequest, type HttpResponse, jsonOf } from '../http/client.ts';
import { basicAuthorization, below, httpUrl, shown } from '../http/url.ts';

type App = NonNullable<SourceAccess['githubApp']>;
type Send = (request: Omit<HttpRequest, 'access' | 'limit'>) => Promise<HttpResponse>;

function appToken({ appId, privateKey }: App): string {
  const now = Math.floor(Date.now() / 1000);
  // Issued a little in the past, in case the clocks differ.
  const parts = [
    { alg: 'RS256', typ: 'JWT' },
    { iat: now - 60, exp: now + 300, iss: appId.trim() },
  ];
  const signed = parts.map((part) => Buffer.from(JSON.stringify(part)).toString('base64url')).join('.');
  try {
    return `${signed}.${sign('sha256', Buffer.from(signed), privateKey).toString('base64url')}`;
  } catch {
    throw permanent("the GitHub App's private key is not an RSA key in PEM form");
  }
}

/** Trades a GitHub App's key for an installation token, and gives that as an Authorization header for Git. */
export async function githubAppAuthorization(app: App, send: Send): Promise<string> {
  const api = httpUrl(app.baseUrl || 'https://api.github.com');
  const common = { authorization: `Bearer ${appToken(app)}`, headers: { accept: 'application/vnd.github+json' } };
  const field = (response: HttpResponse, name: string): string => {
    const value = textOf(valueAt(jsonOf(expectSuccess(response)), [name]));
    if (!value) throw permanent(`${shown(response.url)} gave no ${name}`);
    return value;
  };

  async function findInstallation(owner: string): Promise<string> {
    const ask = (kind: string): Promise<HttpResponse> =>
      send({ ...common, url: below(api, `${kind}/${encodeURIComponent(owner.trim())}/installation`) });
    const ofOrganisation = await ask('orgs');
    return field(ofOrganisation.status === 404 ? await ask('users') : ofOrganisation, 'id');
  }

  const id = app.installationId?.trim() || (app.installationOwner && (await findInstallation(app.installationOwner)));
  if (!id) throw permanent("the GitHub App's login needs an installation's ID or owner");
  const url = below(api, `app/installations/${encodeURIComponent(id)}/access_tokens`);
  return basicAuthorization('x-access-token', field(await send({ ...common, url, method: 'POST' }), 'token'));
}
