import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { isDeepStrictEqual } from 'node:util';
import { zipSync } from 'fflate';
import { startServer } from '../chart-servers.ts';
import { eventually, type Obj } from '../cluster.ts';
import { grantsIn } from './iam.ts';
import type { LocalStack } from './local-stack.ts';
import { resolved, resourcesOf, templateIn } from './template.ts';

const eventsPerPage = 4;

/** CloudFormation hands a function every number and boolean as a string. */
const asSent = (properties: Obj) =>
  JSON.parse(JSON.stringify(properties, (_, item) => (/number|boolean/.test(typeof item) ? String(item) : item)));

function zipped(folder: string) {
  const paths = readdirSync(folder, { recursive: true, encoding: 'utf8' });
  const files = paths.filter((path) => statSync(join(folder, path)).isFile());
  return Buffer.from(zipSync(Object.fromEntries(files.map((path) => [path, readFileSync(join(folder, path))]))));
}

/** Plays CloudFormation for a stack's releases: their order, rollbacks, clean-ups and the stack's events. */
export class LocalCloudFormation {
  /** The releases that the stack has, by logical ID. */
  resources: Record<string, Obj> = {};
  /** Every request that was sent, with its `answers`. */
  readonly requests: Obj[] = [];
  /** How often each request is delivered. */
  copies = 1;
  /** In place of the function's own, for a test that would wait for it. */
  timeoutMs?: number;
  readonly #stack: LocalStack;
  readonly #events: string[] = [];
  readonly #assemblies: string[] = [];
  readonly #bucket = startServer(async (put, response) => {
    const body = await buffer(put);
    const { answers } = this.requests.find(({ RequestId }) => put.url === `/${RequestId}`);
    answers.push({ ...JSON.parse(String(body)), bytes: body.length });
    response.end();
  });
  #template: Obj;

  constructor(stack: LocalStack) {
    this.#stack = stack;
    this.#template = stack.template;
    this.#note('CREATE_IN_PROGRESS');
    this.#note('CREATE_COMPLETE');
    stack.aws.answers.DescribeStackEvents = ({ NextToken = '0' }) => {
      const [from, to] = [Number(NextToken), Number(NextToken) + eventsPerPage];
      const next = to < this.#events.length ? `<NextToken>${to}</NextToken>` : '';
      const page = `<StackEvents>${this.#events.slice(from, to).join('')}</StackEvents>${next}`;
      return `<DescribeStackEventsResponse><DescribeStackEventsResult>${page}</DescribeStackEventsResult></DescribeStackEventsResponse>`;
    };
    stack.aws.answers.GetObject = (_, { resource }) => {
      const name = `asset.${resource.split('/')[1].replace(/\.zip$/, '')}`;
      const staged = join(
        this.#assemblies.find((folder) => readdirSync(folder).includes(name))!,
        name,
      );
      return statSync(staged).isDirectory() ? zipped(staged) : readFileSync(staged);
    };
  }

  /**
   * Updates the stack to a synthesised app, and resolves with the reason if that was rolled back. With `laterFault`,
   * another resource fails after the releases.
   */
  async deploy(assembly: string, laterFault?: string): Promise<string | undefined> {
    this.#assemblies.push(assembly);
    const template = resolved(templateIn(assembly), this.#stack.aws.url);
    const wanted = inOrder(resourcesOf(template, 'Custom::HelmqRelease'));
    const [before, after] = [this.resources, { ...this.resources }];
    const touched: string[] = [];
    let reason: string | undefined;
    this.#note('UPDATE_IN_PROGRESS');
    this.#use({ Resources: { ...this.#template.Resources, ...template.Resources } });
    for (const resource of wanted) {
      const old = before[resource.id];
      after[resource.id] = { ...resource, physicalId: old?.physicalId };
      if (isDeepStrictEqual(old?.Properties, resource.Properties)) continue;
      touched.unshift(resource.id);
      const answer = await this.#send(old ? 'Update' : 'Create', after[resource.id], old);
      after[resource.id].physicalId = answer.PhysicalResourceId;
      if (old) assert.equal(answer.PhysicalResourceId, old.physicalId, 'a new ID would be a replacement');
      if ((reason = answer.Reason)) break;
    }
    if ((reason ??= laterFault)) {
      await this.#rollBack(touched, before, after);
      return reason;
    }
    this.#note('UPDATE_COMPLETE_CLEANUP_IN_PROGRESS');
    const removed = Object.values(before).filter(({ id }) => !template.Resources[id]);
    assert.equal(await this.#delete(removed), undefined);
    this.resources = Object.fromEntries(wanted.map(({ id }) => [id, after[id]]));
    this.#template = { Resources: { ...this.#template.Resources, ...template.Resources } };
    this.#note('UPDATE_COMPLETE');
    return undefined;
  }

  /** Resolves with the reason if a release could not be deleted. */
  async destroy() {
    this.#note('DELETE_IN_PROGRESS');
    const reason = await this.#delete(Object.values(this.resources));
    this.#note(reason ? 'DELETE_FAILED' : 'DELETE_COMPLETE');
    return reason;
  }

  /** Delivers a request once more, and resolves with the answer to that. */
  async deliver({ answers, ...event }: Obj, copies = 1) {
    const expected = answers.length + copies;
    const { releases } = this.#stack.functions;
    const invocations = Array.from({ length: copies }, () => releases.invoke(event, this.timeoutMs));
    for (const { outcome, payload } of await Promise.all(invocations))
      assert.equal(outcome, 'response', JSON.stringify(payload));
    await eventually(() => answers.length === expected, 180_000);
    return answers.at(-1);
  }

  async stop() {
    await (await this.#bucket).stop();
  }

  async #rollBack(touched: string[], before: Obj, after: Obj) {
    this.#note('UPDATE_ROLLBACK_IN_PROGRESS');
    this.#use(this.#template);
    for (const id of touched.filter((each) => before[each]))
      assert.equal((await this.#send('Update', before[id], after[id])).Status, 'SUCCESS');
    this.#note('UPDATE_ROLLBACK_COMPLETE_CLEANUP_IN_PROGRESS');
    assert.equal(await this.#delete(touched.filter((id) => !before[id]).map((id) => after[id])), undefined);
    this.#note('UPDATE_ROLLBACK_COMPLETE');
  }

  async #delete(resources: Obj[]): Promise<string | undefined> {
    for (const resource of inOrder(resources).reverse()) {
      const { Reason } = resource.DeletionPolicy === 'Retain' ? ({} as Obj) : await this.#send('Delete', resource);
      if (Reason) return Reason;
      delete this.resources[resource.id];
    }
    return undefined;
  }

  async #send(RequestType: string, { id, physicalId, Properties }: Obj, old?: Obj) {
    const RequestId = randomUUID();
    const request = {
      ...{ RequestType, RequestId, StackId: 'stack', LogicalResourceId: id, PhysicalResourceId: physicalId },
      ...{ ResourceProperties: asSent(Properties), OldResourceProperties: old && asSent(old.Properties) },
      ...{ ResponseURL: `${(await this.#bucket).url}/${RequestId}`, answers: [] },
    };
    this.requests.push(request);
    this.#note(`${RequestType.toUpperCase()}_IN_PROGRESS`, id);
    const answer = await this.deliver(request, this.copies);
    assert.equal(answer.Status, answer.Reason ? 'FAILED' : 'SUCCESS');
    this.#note(`${RequestType.toUpperCase()}_${answer.Reason ? 'FAILED' : 'COMPLETE'}`, id);
    return answer;
  }

  /** The roles' policies change before any release does. */
  #use(template: Obj) {
    this.#stack.aws.grants = grantsIn(template);
  }

  #note(status: string, physicalId = 'stack') {
    const fields = `<PhysicalResourceId>${physicalId}</PhysicalResourceId><ResourceStatus>${status}</ResourceStatus>`;
    this.#events.unshift(
      `<member><StackId>stack</StackId>${fields}<Timestamp>${new Date().toISOString()}</Timestamp></member>`,
    );
  }
}

/** Each after those that it depends on. */
function inOrder(resources: Obj[]): Obj[] {
  const ordered = new Set<Obj>();
  const visit = (resource: Obj) => {
    resources.filter(({ id }) => resource.DependsOn.includes(id)).forEach(visit);
    ordered.add(resource);
  };
  resources.forEach(visit);
  return [...ordered];
}
