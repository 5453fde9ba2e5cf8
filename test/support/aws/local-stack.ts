import assert from 'node:assert/strict';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { CreateQueueCommand, SQSClient } from '@aws-sdk/client-sqs';
import { Queue } from '../../../lib/queue/queue.ts';
import { connectQueues, type Queues, sqsClientFor } from '../../../lib/queue/queues.ts';
import { startServer } from '../chart-servers.ts';
import { type Obj, TestCluster } from '../cluster.ts';
import { LambdaFunction } from '../lambda-host.ts';
import { runtimeClient } from '../runtime-client.ts';
import { verifyToken } from './authenticator.ts';
import { startClusterEndpoint } from './cluster-endpoint.ts';
import { startGateway } from './gateway.ts';
import { credentialsOf, grantsIn } from './iam.ts';
import { account, region, resolved, resourcesOf, synthesise } from './template.ts';
import { kubeconfigOf } from '../gate.ts';

type Handler = 'reconcile' | 'watch' | 'deadLetters' | 'init' | 'releases';

const nameIn = (arn: string) => arn.split(':').at(-1)!;

/**
 * Plays AWS for the template that `cdk synth` gives: it makes the queues, runs the bundles with their environment and
 * their roles, and feeds them. `deploy`, then `initialise`, then `poll` and `schedule` as needed.
 */
export class LocalStack {
  aws!: Awaited<ReturnType<typeof startGateway>>;
  /** By the name of the EKS cluster or of the secret. */
  endpoints: Record<string, Awaited<ReturnType<typeof startClusterEndpoint>>> = {};
  stackStatus = 'UPDATE_IN_PROGRESS';
  /** The SSM parameters, which a test may change as an update would. */
  parameters: string[] = [];
  template!: Obj;
  /** With a person's rights. */
  queues!: Queues;
  functions = {} as Record<Handler, LambdaFunction>;
  roles = {} as Record<Handler, string>;
  /** The one token that the cluster takes from a kubeconfig. Changing it rotates the secret. */
  kubeconfigToken = 'first-token';
  readonly #folder = mkdtempSync(join(tmpdir(), 'helmq-stack-'));
  readonly #stopping = new AbortController();
  readonly #running: Promise<unknown>[] = [];

  get endpoint() {
    return Object.values(this.endpoints)[0];
  }

  /**
   * `context` is what follows each `-c`, and `synth` may stand in for `cdk synth`. A fleet's clusters are given by the
   * names of their EKS clusters or secrets.
   */
  async deploy(given: TestCluster | Record<string, TestCluster>, context: Obj, synth = synthesise) {
    await runtimeClient();
    this.aws = await startGateway();
    this.template = resolved(await synth(this.#folder, context), this.aws.url);
    this.aws.grants = grantsIn(this.template);
    const clusters = given instanceof TestCluster ? { [context.cluster ?? context.kubeconfigSecret]: given } : given;
    for (const [name, cluster] of Object.entries(clusters)) await this.#exposeCluster(name, cluster);
    this.#answerOtherServices();
    await this.#createQueues();
    for (const resource of resourcesOf(this.template, 'AWS::Lambda::Function')) this.#createFunction(resource);
    this.queues = connectQueues(JSON.parse(this.functions.reconcile.config.environment.HELMQ_DEPLOYMENT).queues);
    return this;
  }

  /** Sends the custom resource a request, and resolves with what CloudFormation was told. */
  async initialise(request: object = {}, timeoutMs?: number): Promise<Obj> {
    const [{ id, Properties }] = resourcesOf(this.template, 'Custom::HelmqInit');
    const answers: Obj[] = [];
    const bucket = await startServer(async (put, response) => {
      answers.push({ method: put.method, contentType: put.headers['content-type'], ...((await json(put)) as Obj) });
      response.end();
    });
    const ids = { StackId: 'stack', RequestId: 'request', LogicalResourceId: id };
    const event = { RequestType: 'Create', ...ids, OldResourceProperties: Properties, ...request };
    const { outcome } = await this.functions.init
      .invoke({ ...event, ResponseURL: bucket.url, ResourceProperties: Properties }, timeoutMs)
      .finally(() => bucket.stop());
    assert.deepEqual([outcome, answers.length], ['response', 1], this.functions.init.lines.join('\n'));
    return answers[0];
  }

  /** A function's event source mapping, which works its queue with the function's own role. */
  poll(concurrency: number, timeoutMs?: () => number | undefined, handler: Handler = 'reconcile') {
    const { Properties: mapping } = resourcesOf(this.template, 'AWS::Lambda::EventSourceMapping').find(
      ({ Properties }) => Properties.FunctionName === this.functions[handler].config.name,
    );
    const credentials = credentialsOf(this.roles[handler]);
    const client = new SQSClient({ endpoint: this.aws.url, region, credentials });
    const queue = new Queue(client, this.queues.work.url.replace(/[^/]+$/, nameIn(mapping.EventSourceArn)));
    const { signal } = this.#stopping;
    const work = async () => {
      await queue.depth();
      while (!signal.aborted) {
        const batch = await queue.receive({ max: mapping.BatchSize, waitSeconds: 20, signal });
        if (batch.length === 0) continue;
        const Records = batch.map(({ id, body, receiptHandle, receiveCount }) => {
          return { messageId: id, body, receiptHandle, attributes: { ApproximateReceiveCount: String(receiveCount) } };
        });
        const { outcome, payload } = await this.functions[handler].invoke({ Records }, timeoutMs?.());
        const failed = payload?.batchItemFailures?.map(({ itemIdentifier }: Obj) => itemIdentifier) ?? [];
        const done = outcome === 'response' ? batch.filter(({ id }) => !failed.includes(id)) : [];
        for (const { receiptHandle } of done) await queue.delete(receiptHandle);
      }
    };
    for (let poller = 0; poller < concurrency; poller++) this.#inBackground(work());
  }

  /** Starts a run now and then at each tick, whether or not the last has ended. By default at the template's rate. */
  schedule(handler: Handler, everyMs = this.rateOf(handler)) {
    const { signal } = this.#stopping;
    const tick = async () => {
      for (; ; await sleep(everyMs, undefined, { signal })) this.#inBackground(this.functions[handler].invoke());
    };
    this.#inBackground(tick());
  }

  rateOf(handler: Handler) {
    const { Properties } = resourcesOf(this.template, 'AWS::Events::Rule').find(
      (rule) => nameIn(rule.Properties.Targets[0].Arn) === this.functions[handler].config.name,
    );
    return Number(/^rate\((\d+) minutes?\)$/.exec(Properties.ScheduleExpression)![1]) * 60_000;
  }

  async stop() {
    this.#stopping.abort();
    const stopFunctions = () => Promise.all(Object.values(this.functions).map((each) => each.stop()));
    await stopFunctions();
    await Promise.all(this.#running);
    await stopFunctions();
    this.queues?.close();
    for (const endpoint of Object.values(this.endpoints)) endpoint.stop();
    await this.aws?.stop();
    rmSync(this.#folder, { recursive: true, force: true });
  }

  #inBackground(work: Promise<unknown>) {
    this.#running.push(work.catch((error) => assert.ok(this.#stopping.signal.aborted, error)));
  }

  async #exposeCluster(name: string, cluster: TestCluster) {
    const entries = resourcesOf(this.template, 'AWS::EKS::AccessEntry').map(({ Properties }) => Properties);
    const policies = [{ PolicyArn: 'any/AmazonEKSClusterAdminPolicy', AccessScope: { Type: 'cluster' } }];
    this.endpoints[name] = await startClusterEndpoint(cluster, (token) => {
      if (token === `${this.kubeconfigToken}-for-${name}`) return { holder: 'kubeconfig', policies };
      const holder = verifyToken(token, name);
      // A role that the functions assume has its entry in its own account.
      if (holder === `assumed-${name}`) return { holder, policies };
      const entry = entries.find((each) => each.ClusterName === name && nameIn(each.PrincipalArn) === holder);
      return { holder, policies: (entry ?? assert.fail(`${holder} has no access entry`)).AccessPolicies };
    });
  }

  #answerOtherServices() {
    const all = (type: string) => resourcesOf(this.template, type);
    for (const { id, Properties } of all('AWS::SNS::Topic')) {
      this.aws.keysOfTopics[`arn:aws:sns:${region}:${account}:${id}`] = Properties?.KmsMasterKeyId;
    }
    this.parameters = all('AWS::SSM::Parameter').map(({ Properties }) => Properties.Value);
    const xml = (action: string, body: string) =>
      `<${action}Response><${action}Result>${body}</${action}Result></${action}Response>`;
    Object.assign(this.aws.answers, {
      DescribeCluster: (_: Obj, { resource }: Obj) => {
        const { server, caData } = this.endpoints[resource.split('/')[1]];
        return { cluster: { endpoint: server, certificateAuthority: { data: caData } } };
      },
      GetSecretValue: ({ SecretId }: Obj) => {
        const { server, caData } = this.endpoints[SecretId];
        const token = `${this.kubeconfigToken}-for-${SecretId}`;
        return { SecretString: kubeconfigOf({ default: { server, ca: atob(caData), token } }) };
      },
      GetParametersByPath: ({ NextToken }: Obj) => {
        const [from, to] = [Number(NextToken ?? 0), Number(NextToken ?? 0) + 10];
        const Parameters = this.parameters.slice(from, to).map((Value) => ({ Value }));
        return { Parameters, NextToken: to < this.parameters.length ? String(to) : undefined };
      },
      InvokeFunction: async (event: Obj) => (await this.functions.reconcile.invoke(event)).payload,
      DescribeStacks: () =>
        xml('DescribeStacks', `<Stacks><member><StackStatus>${this.stackStatus}</StackStatus></member></Stacks>`),
      // A role named after a cluster may describe that cluster.
      AssumeRole: ({ RoleArn }: Obj) => {
        const name = RoleArn.split('/')[1];
        const { accessKeyId: role, secretAccessKey, sessionToken } = credentialsOf(`assumed-${name}`);
        this.aws.grants.push({ role, action: 'eks:DescribeCluster', resource: `*:cluster/${name}` });
        const fields = `<AccessKeyId>${role}</AccessKeyId><SecretAccessKey>${secretAccessKey}</SecretAccessKey>`;
        return xml('AssumeRole', `<Credentials>${fields}<SessionToken>${sessionToken}</SessionToken></Credentials>`);
      },
    });
  }

  async #createQueues() {
    const client = sqsClientFor(this.aws.url);
    for (const { id, Properties } of resourcesOf(this.template, 'AWS::SQS::Queue')) {
      const Attributes = Object.fromEntries(
        Object.entries(Properties).map(([key, value]) => [key, JSON.stringify(value)]),
      );
      await client.send(new CreateQueueCommand({ QueueName: id, Attributes }));
    }
    client.destroy();
  }

  #createFunction({ id, Properties, Metadata }: Obj) {
    const folderOf = (metadata: Obj) => join(this.#folder, metadata['aws:asset:path']);
    const handler = Properties.Handler.split('.')[1] as Handler;
    this.roles[handler] = nameIn(Properties.Role);
    const { accessKeyId, secretAccessKey, sessionToken } = credentialsOf(this.roles[handler]);
    this.functions[handler] = new LambdaFunction({
      name: id,
      handler: Properties.Handler,
      code: folderOf(Metadata),
      layer: Properties.Layers && folderOf(this.template.Resources[Properties.Layers[0]].Metadata),
      memoryMib: Properties.MemorySize,
      timeoutMs: Properties.Timeout * 1000,
      environment: {
        ...Properties.Environment.Variables,
        AWS_LAMBDA_LOG_FORMAT: Properties.LoggingConfig.LogFormat,
        AWS_REGION: region,
        AWS_ACCESS_KEY_ID: accessKeyId,
        AWS_SECRET_ACCESS_KEY: secretAccessKey,
        AWS_SESSION_TOKEN: sessionToken,
        AWS_ENDPOINT_URL: this.aws.url,
        AWS_EC2_METADATA_DISABLED: 'true',
      },
    });
  }
}
