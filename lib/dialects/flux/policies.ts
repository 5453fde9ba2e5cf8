import { helmTimeoutMs } from '../../release/policies.ts';
import type {
  ApplyPolicy,
  DeployPolicy,
  DriftPolicy,
  FailurePolicy,
  ReleaseSpec,
  TestPolicy,
  UninstallPolicy,
} from '../../release/spec.ts';
import type { Settings } from '../../settings/settings.ts';
import { customChecksOf } from './expressions.ts';
import type { ReleaseFields } from './schema.ts';

type Policies = Pick<ReleaseSpec, 'install' | 'upgrade' | 'rollback' | 'uninstall' | 'test' | 'drift' | 'maxHistory'>;
type Applying = Omit<NonNullable<ReleaseFields['rollback']>, 'recreate' | 'serverSideApply'>;
type Deploying = Omit<NonNullable<ReleaseFields['upgrade']>, 'serverSideApply'>;

const crdPolicies = { Skip: 'skip', Create: 'create', CreateReplace: 'replace' } as const;
const methods = { auto: 'auto', enabled: 'server', disabled: 'client' } as const;
const propagations = { background: 'Background', foreground: 'Foreground', orphan: 'Orphan' } as const;
const defaultRetryIntervalMs = 5 * 60_000;
// Where attempts never run out, something else must decide when the dead letter goes.
const endlessAttemptsBeforeDeadLetter = 3;
const driftOptOut = 'helm.toolkit.fluxcd.io/driftDetection=disabled';

/** What the action blocks of a HelmRelease ask for, with Flux's defaults. */
export function policiesOf(fields: ReleaseFields, settings: Settings): Policies {
  const { install = {}, upgrade = {}, rollback = {} } = fields;
  const byDefault = settings.useHelm3Defaults ? 'client' : 'auto';
  const legacyWait = fields.waitStrategy?.name ? fields.waitStrategy.name === 'legacy' : settings.useHelm3Defaults;
  const customChecks = legacyWait ? undefined : customChecksOf(fields);
  const waiting = { legacyWait, ...(customChecks && { customChecks }) };
  const upgradeRemedy = upgrade.remediation?.strategy ?? 'rollback';
  const installCrds = install.crds ?? (install.skipCRDs ? 'Skip' : 'Create');
  return {
    install: {
      ...deployPolicy(install, fields),
      ...waiting,
      method: install.serverSideApply === undefined ? byDefault : install.serverSideApply ? 'server' : 'client',
      crds: crdPolicies[installCrds],
      createNamespace: Boolean(install.createNamespace && fields.targetNamespace),
      onFailure: failurePolicy(install, { remedy: 'uninstall', remedyLast: false }, fields, settings),
    },
    upgrade: {
      ...deployPolicy(upgrade, fields),
      ...waiting,
      method: methods[upgrade.serverSideApply ?? 'auto'],
      // Flux's manual says Skip, but its code creates them. An install that skipped them may lack the rights.
      crds: crdPolicies[upgrade.crds ?? (installCrds === 'Skip' ? 'Skip' : 'Create')],
      reuseValues: upgrade.preserveValues ?? false,
      onChartRename: upgrade.chartNameChangeStrategy === 'InPlaceUpdate' ? 'upgrade' : 'reinstall',
      onFailure: failurePolicy(
        upgrade,
        { remedy: upgradeRemedy, remedyLast: (upgrade.remediation?.retries ?? 0) > 0 },
        fields,
        settings,
      ),
    },
    rollback: { ...applyPolicy(rollback, fields), ...waiting, method: methods[rollback.serverSideApply ?? 'auto'] },
    uninstall: uninstallPolicy(fields),
    test: testPolicy(fields),
    drift: driftPolicy(fields),
    maxHistory: fields.maxHistory ?? 5,
  };
}

function timeoutOf(action: { timeout?: number }, fields: ReleaseFields): number {
  return action.timeout ?? fields.timeout ?? helmTimeoutMs;
}

function applyPolicy(action: Applying, fields: ReleaseFields): Omit<ApplyPolicy, 'method'> {
  return {
    timeoutMs: timeoutOf(action, fields),
    hooks: !action.disableHooks,
    wait: !action.disableWait,
    waitForJobs: !action.disableWaitForJobs,
    forceConflicts: true,
    forceReplace: action.force ?? false,
    strictFields: false,
    cleanupOnFail: action.cleanupOnFail ?? false,
  };
}

function deployPolicy(action: Deploying, fields: ReleaseFields): Omit<DeployPolicy, 'method' | 'crds' | 'onFailure'> {
  return {
    ...applyPolicy(action, fields),
    strictFields: !action.disableOpenAPIValidation,
    takeOwnership: !action.disableTakeOwnership,
    validateValues: !action.disableSchemaValidation,
  };
}

function failurePolicy(
  { strategy, remediation = {} }: Deploying,
  usual: Pick<FailurePolicy, 'remedy' | 'remedyLast'>,
  { test }: ReleaseFields,
  settings: Settings,
): FailurePolicy {
  const onlyRetries = strategy ? strategy.name === 'RetryOnFailure' : settings.defaultToRetryOnFailure;
  const retries = onlyRetries ? -1 : (remediation.retries ?? 0);
  return {
    retries,
    remedy: onlyRetries ? 'none' : usual.remedy,
    remedyLast: remediation.remediateLastFailure ?? usual.remedyLast,
    retryDelayMs: onlyRetries ? (strategy?.retryInterval ?? defaultRetryIntervalMs) : undefined,
    deadLetterAfter: retries < 0 ? endlessAttemptsBeforeDeadLetter : undefined,
    ignoreTestFailures: remediation.ignoreTestFailures ?? test?.ignoreFailures ?? false,
  };
}

export function uninstallPolicy(fields: ReleaseFields): UninstallPolicy {
  const { uninstall = {} } = fields;
  return {
    timeoutMs: timeoutOf(uninstall, fields),
    hooks: !uninstall.disableHooks,
    wait: !uninstall.disableWait,
    keepHistory: uninstall.keepHistory ?? false,
    propagation: propagations[uninstall.deletionPropagation ?? 'background'],
    ignoreFailures: false,
  };
}

function testPolicy(fields: ReleaseFields): TestPolicy | undefined {
  const { test } = fields;
  if (!test?.enable) return undefined;
  const names = (excluded: boolean): string[] =>
    (test.filters ?? []).filter(({ exclude = false }) => exclude === excluded).map(({ name }) => name);
  return { timeoutMs: timeoutOf(test, fields), include: names(false), exclude: names(true) };
}

function driftPolicy({
  driftDetection: { mode = 'disabled', ignore = [] } = {},
}: ReleaseFields): DriftPolicy | undefined {
  if (mode === 'disabled') return undefined;
  const optOuts = [{ labelSelector: driftOptOut }, { annotationSelector: driftOptOut }];
  return { repair: mode === 'enabled', ignore: [...ignore, ...optOuts.map((target) => ({ paths: [''], target }))] };
}
