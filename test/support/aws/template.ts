import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import type { Obj } from '../cluster.ts';

export const account = '000000000000';
export const region = 'us-east-1';

const root = join(import.meta.dirname, '../../..');

/** Runs the CDK's CLI on this checkout's app. Without credentials in `env` it has none, and so calls nobody. */
export function cdk(args: string[], context: object, env: NodeJS.ProcessEnv = {}) {
  const settings = Object.entries(context).map(([key, value]) => `--context=${key}=${value}`);
  return promisify(execFile)(join(root, 'node_modules/.bin/cdk'), [...args, ...settings], {
    cwd: root,
    env: {
      ...process.env,
      AWS_ACCESS_KEY_ID: undefined,
      AWS_SECRET_ACCESS_KEY: undefined,
      AWS_EC2_METADATA_DISABLED: 'true',
      CDK_DISABLE_CLI_TELEMETRY: 'true',
      CDK_DISABLE_VERSION_CHECK: 'true',
      // Any use of Docker fails.
      CDK_DOCKER: '/bin/false',
      ...env,
    },
  });
}

/** `cdk synth` into a folder. Resolves with the one stack's template. */
export async function synthesise(folder: string, context: object): Promise<Obj> {
  await cdk(['synth', '--quiet', '--output', folder], context);
  return templateIn(folder);
}

export function templateIn(folder: string): Obj {
  const read = (file: string) => JSON.parse(readFileSync(join(folder, file), 'utf8'));
  const stack = Object.values<Obj>(read('manifest.json').artifacts).find(({ type }) => type.endsWith(':stack'));
  return read(stack.properties.templateFile);
}

/** The resources of a type, each with its logical ID. */
export function resourcesOf(template: Obj, type: string): Obj[] {
  return Object.entries<Obj>(template.Resources)
    .filter(([, { Type }]) => Type === type)
    .map(([id, resource]) => ({ id, ...resource }));
}

/** The template as CloudFormation would fill it in, with each resource named by its logical ID. */
export function resolved(template: Obj, sqsEndpoint = 'https://sqs.us-east-1.amazonaws.com'): Obj {
  const pseudo = { Partition: 'aws', Region: region, AccountId: account, URLSuffix: 'amazonaws.com', StackId: 'stack' };
  const serviceOf = (id: string) => template.Resources[id].Type.split('::')[1].toLowerCase();
  const arn = (id: string) => `arn:aws:${serviceOf(id)}:${region}:${account}:${id}`;
  const ref = (id: string) => {
    const parameter = template.Parameters?.[id];
    if (parameter?.Type === 'CommaDelimitedList') return parameter.Default.split(',');
    if (parameter) return parameter.Default;
    if (!template.Resources[id]) return pseudo[id.replace('AWS::', '')] ?? id;
    return { sqs: `${sqsEndpoint}/${account}/${id}`, sns: arn(id) }[serviceOf(id)] ?? id;
  };
  const resolve = (value: Obj): Obj => {
    if (Array.isArray(value)) return value.map(resolve);
    if (typeof value !== 'object' || value === null) return value;
    if (value.Ref) return ref(value.Ref);
    const { 'Fn::GetAtt': attribute, 'Fn::Join': joined } = value;
    if (attribute) return attribute[1] === 'Arn' ? arn(attribute[0]) : attribute[0];
    if (value['Fn::Sub']) return value['Fn::Sub'].replace(/\$\{(.+?)\}/g, (_: string, id: string) => ref(id));
    if (joined) return resolve(joined[1]).join(joined[0]);
    return Object.fromEntries(Object.entries(value).map(([key, inner]) => [key, resolve(inner)]));
  };
  return resolve(template);
}
