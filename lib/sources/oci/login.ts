import { messageOf, ReleaseError } from '../../failures/failure.ts';
import type { SourceAccess } from '../../release/chart.ts';
import { valueAt } from '../../util/json.ts';
import { type Settings, tenantFlagOf } from '../../settings/settings.ts';
import { textOf } from '../chart/metadata.ts';
import { permanent, transient } from '../errors.ts';
import { expectSuccess, type HttpRequest, type HttpResponse, jsonOf } from '../http/client.ts';
import { authorizationOf, basicAuthorization, httpUrl, shown } from '../http/url.ts';
import { loginByHost, loginByPath } from './docker-config.ts';
import type { Reference } from './reference.ts';

export type AwsLogin = (registryHost: string, repository?: string) => Promise<{ username: string; password: string }>;

export interface Login {
  authorization?: string;
  /** An OAuth refresh token, as `docker login` stores for some registries. */
  identityToken?: string;
}

const region = String.raw`[a-z]{2}(-[a-z]+)+-\d`;
const ecrHost = new RegExp(
  String.raw`^\d{12}\.(dkr\.ecr(-fips)?\.${region}\.amazonaws\.com(\.cn)?|dkr-ecr(-fips)?\.${region}\.on\.aws)$`,
);

export function isEcrHost(host: string): boolean {
  return ecrHost.test(host);
}

export function withheldFromTenants(awsLogin: AwsLogin | undefined, settings: Settings): AwsLogin | undefined {
  const flag = tenantFlagOf(settings);
  if (!flag) return awsLogin;
  return (host) =>
    Promise.reject(
      permanent(`under ${flag} no resource may use helmq's AWS identity: give the login for ${host} in a Secret`),
    );
}

function dockerLogin(dockerConfig: string, host: string, path?: string): Login | undefined {
  const entry = path ? loginByPath(dockerConfig, host, path) : loginByHost(dockerConfig, host);
  if (!entry) return undefined;
  const field = (name: string): string => textOf(valueAt(entry, [name]));
  const authorization = field('auth')
    ? `Basic ${field('auth').trim()}`
    : authorizationOf({
        username: field('username'),
        password: field('password'),
        bearerToken: field('registrytoken'),
      });
  return { authorization, identityToken: field('identitytoken') };
}

/** Given the repository's `path`, it chooses in a Docker config as the kubelet does, and otherwise as Helm does. */
export async function loginFor(
  host: string,
  access: SourceAccess,
  awsLogin: AwsLogin | undefined,
  path?: string,
): Promise<Login> {
  const given = (access.dockerConfig && dockerLogin(access.dockerConfig, host, path)) || {
    authorization: authorizationOf(access),
  };
  if (given.authorization || given.identityToken || !access.awsLogin || host === 'public.ecr.aws') return given;
  if (!isEcrHost(host) || access.plainHttp || access.skipTlsVerify || access.ca) {
    throw permanent(
      `the AWS login goes only to ECR, over TLS with the system's roots, so not to ${host} as it is set up`,
    );
  }
  if (!awsLogin) throw permanent(`there is no AWS identity here to log in to ${host} with`);
  const { username, password } = await awsLogin(host).catch((error: unknown) => {
    throw error instanceof ReleaseError ? error : transient(`the AWS login to ${host} failed: ${messageOf(error)}`);
  });
  return { authorization: basicAuthorization(username, password) };
}

/** Answers a registry's WWW-Authenticate header with the value of an Authorization header. */
export async function answerChallenge(
  challenge: string,
  { authorization, identityToken }: Login,
  { repository }: Reference,
  refused: HttpRequest,
  send: (request: HttpRequest) => Promise<HttpResponse>,
): Promise<string | undefined> {
  if (!/^bearer /i.test(challenge) || authorization?.startsWith('Bearer ')) return authorization;
  const parameter = (name: string): string | undefined => {
    const match = new RegExp(String.raw`\b${name}=(?:"([^"]*)"|([^\s,]+))`, 'i').exec(challenge);
    return match?.[1] ?? match?.[2];
  };
  const url = httpUrl(parameter('realm') ?? '');
  if (url.protocol === 'http:' && refused.url.protocol === 'https:' && (authorization || identityToken)) {
    throw permanent(`the registry's token server ${shown(url)} has no TLS, so the credentials are not sent to it`);
  }
  const service = parameter('service');
  const wanted = { ...(service && { service }), scope: `repository:${repository}:pull` };
  const request: HttpRequest = { url, access: refused.access, limit: refused.limit };
  if (identityToken) {
    const form = new URLSearchParams({
      ...wanted,
      grant_type: 'refresh_token',
      refresh_token: identityToken,
      client_id: 'helmq',
    });
    request.method = 'POST';
    request.headers = { 'content-type': 'application/x-www-form-urlencoded' };
    request.body = Buffer.from(form.toString());
  } else {
    for (const [name, value] of Object.entries(wanted)) url.searchParams.set(name, value);
    request.authorization = authorization;
  }
  const answer = jsonOf(expectSuccess(await send(request)));
  const token = textOf(valueAt(answer, ['token'])) || textOf(valueAt(answer, ['access_token']));
  if (!token) throw permanent(`${shown(url)} gave no token`);
  return `Bearer ${token}`;
}
