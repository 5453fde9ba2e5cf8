import type { IncomingMessage } from 'node:http';
import { text } from 'node:stream/consumers';
import { buildApp } from 'fauxqs';
import { startServer } from '../chart-servers.ts';
import type { Obj } from '../cluster.ts';
import { allows, type Grant } from './iam.ts';
import { brokenLimits } from './sqs-limits.ts';
import { account } from './template.ts';

export interface AwsCall extends Grant {
  region: string;
  operation: string;
  input: Obj;
  /** Why AWS would have refused it. */
  refusal?: string;
}

/** The key that helmq's commands use on loopback. It stands for a person, and may do anything. */
export const operator = 'local';

/** What a request asks of IAM, as the Service Authorization Reference has it. */
function callOf(request: IncomingMessage, body: string): AwsCall {
  const [, role, signedFor, service] =
    /Credential=([^/]+)\/[^/]+\/([^/]+)\/([^/]+)\//.exec(request.headers.authorization ?? '') ?? [];
  const isForm = ['sns', 'sts', 'cloudformation'].includes(service);
  const input = isForm ? Object.fromEntries(new URLSearchParams(body)) : JSON.parse(body || '{}');
  const [, cluster] = /^\/clusters\/([^/]+)$/.exec(request.url!) ?? [];
  const [, invoked] = /\/functions\/([^/]+)\/invocations$/.exec(request.url!) ?? [];
  const target = request.headers['x-amz-target']?.toString().split('.')[1];
  const [, object] = (service === 's3' && request.method === 'GET' && /^\/([^?]+)/.exec(request.url!)) || [];
  const byPath = (cluster && 'DescribeCluster') ?? (invoked && 'InvokeFunction') ?? (object && 'GetObject');
  const operation = target ?? input.Action ?? byPath ?? request.url;
  const arn = (resource: string) => `arn:aws:${service}:${signedFor}:${account}:${resource}`;
  const resources = {
    sqs: () => arn(input.QueueUrl?.split('/').at(-1) ?? input.QueueName),
    sns: () => input.TopicArn,
    eks: () => arn(`cluster/${cluster}`),
    secretsmanager: () => arn(`secret:${input.SecretId}-Ab12Cd`),
    ssm: () => arn(`parameter${input.Path}`),
    lambda: () => arn(invoked),
    s3: () => `arn:aws:s3:::${object}`,
    sts: () => input.RoleArn,
    cloudformation: () => input.StackName,
  };
  const action = `${service}:${operation.replace(/Batch$/, '')}`;
  return { role, action, resource: resources[service]?.() ?? '*', region: signedFor, operation, input };
}

/** AWS on loopback. It holds each call to the grants and to SQS's limits, then answers it or hands it to an SQS server. */
export async function startGateway() {
  const sqs = buildApp({ logger: false });
  const sqsUrl = await sqs.listen({ host: '127.0.0.1', port: 0 });

  async function relayToSqs({ operation, input }: AwsCall, signal: AbortSignal): Promise<[number, string]> {
    const entries: Obj[] = operation === 'SendMessageBatch' ? input.Entries : [];
    const failed = entries.filter((entry) => gateway.failsEntry(entry));
    const Failed = failed.map(({ Id }) => ({ Id, SenderFault: false, Code: 'InternalError' }));
    if (failed.length > 0 && failed.length === entries.length) return [200, JSON.stringify({ Successful: [], Failed })];
    const response = await fetch(sqsUrl, {
      method: 'POST',
      headers: { 'content-type': 'application/x-amz-json-1.0', 'x-amz-target': `AmazonSQS.${operation}` },
      body: JSON.stringify({ ...input, Entries: input.Entries?.filter((entry: Obj) => !failed.includes(entry)) }),
      signal,
    });
    const answer = (await response.json()) as Obj;
    return [response.status, JSON.stringify(failed.length > 0 ? { ...answer, Failed } : answer)];
  }

  async function answer(call: AwsCall, signal: AbortSignal): Promise<[number, string | Buffer]> {
    const isSqs = call.action.startsWith('sqs:');
    // SNS uses an encrypted topic's key in the publisher's name.
    const key = gateway.keysOfTopics[call.resource];
    const implied = key
      ? ['kms:GenerateDataKey', 'kms:Decrypt'].map((action) => ({ ...call, action, resource: key }))
      : [];
    gateway.calls.push(...implied);
    const isAllowed = call.role === operator || [call, ...implied].every((each) => allows(gateway.grants, each));
    call.refusal = isAllowed
      ? (isSqs && brokenLimits(call.operation, call.input).join('; ')) || undefined
      : `${call.role} is not authorized to perform ${call.action} on ${call.resource}`;
    if (call.refusal) {
      const [code, message] = [isAllowed ? 'InvalidParameterValue' : 'AccessDeniedException', call.refusal];
      const xml = `<ErrorResponse><Error><Code>${code}</Code><Message>${message}</Message></Error></ErrorResponse>`;
      return [isAllowed ? 400 : 403, call.action.startsWith('sns:') ? xml : JSON.stringify({ __type: code, message })];
    }
    if (isSqs) return relayToSqs(call, signal);
    if (call.action === 'sns:Publish') return [200, '<PublishResponse><PublishResult/></PublishResponse>'];
    const given = await gateway.answers[call.operation](call.input, call);
    return [200, typeof given === 'string' || Buffer.isBuffer(given) ? given : JSON.stringify(given)];
  }

  const server = await startServer(async (request, response) => {
    const gone = new AbortController();
    response.on('close', () => gone.abort());
    try {
      const call = callOf(request, await text(request));
      gateway.calls.push(call);
      const [status, body] = await answer(call, gone.signal);
      response.writeHead(status).end(body);
    } catch (error) {
      if (!gone.signal.aborted) response.writeHead(400).end(JSON.stringify({ message: String(error) }));
    }
  });

  const gateway = {
    url: server.url,
    calls: [] as AwsCall[],
    grants: [] as Grant[],
    keysOfTopics: {} as Record<string, string>,
    /** By operation, for services other than SQS and SNS. Text and bytes are sent as they are. */
    answers: {} as Record<string, (input: Obj, call: AwsCall) => unknown>,
    /** Picks the entries of a batch that SQS reports as failed, beside a status of 200. */
    failsEntry: (() => false) as (entry: Obj) => boolean,
    /** What was published, with its attributes by name. */
    notices: (): Obj[] =>
      gateway.calls
        .filter(({ action, refusal }) => action === 'sns:Publish' && !refusal)
        .map(({ input }) => {
          const names = Object.keys(input).filter((key) => key.endsWith('.Name'));
          const attributes = names.map((key) => [input[key], input[key.replace(/Name$/, 'Value.StringValue')]]);
          return { subject: input.Subject, text: input.Message, ...Object.fromEntries(attributes) };
        }),
    async stop() {
      await server.stop();
      const closed = sqs.close();
      sqs.server.closeAllConnections();
      await closed;
    },
  };
  return gateway;
}
