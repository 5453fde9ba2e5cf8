import { App, Validations } from 'aws-cdk-lib';
import { AwsSolutionsChecks } from 'cdk-nag';
import { HelmqStack } from '../../../infra/stack.ts';
import { scratchFolder } from '../operators.ts';
import { grantsIn } from './iam.ts';
import { resolved, resourcesOf } from './template.ts';

// With no stack to bundle for, the CDK builds no asset.
export const newApp = (context = {}) =>
  new App({ outdir: scratchFolder(), context: { 'aws:cdk:bundling-stacks': [], ...context } });

/** Synthesises the app's stack under cdk-nag, which throws on a finding. */
export function synthesised(context, extend = (stack) => stack) {
  const app = newApp(context);
  Validations.of(app).addPlugins(new AwsSolutionsChecks(app));
  extend(new HelmqStack(app));
  const [{ template, stackName, messages }] = app.synth().stacks;
  const filled = resolved(template);
  const all = (type) => resourcesOf(filled, `AWS::${type}`).map(({ Properties }) => Properties);
  const fn = (handler) => all('Lambda::Function').find(({ Handler }) => Handler === `index.${handler}`);
  const deployment = JSON.parse(fn('reconcile').Environment.Variables.HELMQ_DEPLOYMENT);
  const warnings = messages.filter(({ level }) => level === 'warning').map(({ entry }) => entry.data);
  return { template: filled, stackName, all, fn, deployment, warnings, grants: grantsIn(filled) };
}
