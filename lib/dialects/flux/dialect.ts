import { valueAt } from '../../util/json.ts';
import type { ObjectMeta } from '../../release/object.ts';
import type { Settings } from '../../settings/settings.ts';
import { checkDependencies, dependantsFinder } from '../dependencies.ts';
import type { Dialect } from '../dialect.ts';
import { fluxCrds } from './crds.ts';
import { dependencies } from './dependencies.ts';
import { eventsOf } from './events.ts';
import { deleteGeneratedChart, updateGeneratedChart } from './generated-chart.ts';
import { mayAdopt, observe, showsInstall } from './history.ts';
import { artifactOnlyTypes, commonSourceTypes, fluxFinalizer, helmReleases } from './kinds.ts';
import { reportSources } from './source-status.ts';
import { readRemoval, readSpec } from './spec.ts';
import { requests, status } from './status.ts';
import { fluxSurvey } from './survey.ts';

export function fluxDialect(settings: Settings): Dialect {
  return {
    type: helmReleases,
    referencedTypes: Object.values(commonSourceTypes),
    occasionalTypes: Object.values(artifactOnlyTypes),
    // With one finalizer for both controllers, a release that changes hands is never without one, nor left with two.
    finalizer: fluxFinalizer,
    peerFinalizers: [fluxFinalizer],
    crds: fluxCrds,
    survey: fluxSurvey(settings),
    namesReleaseAfterResource: false,
    manages,
    isSuspended: (resource) => valueAt(resource, ['spec', 'suspend']) === true,
    requests,
    readRemoval: (resource) => readRemoval(resource, settings),
    readSpec: (resource, inputs) => readSpec(resource, inputs, settings),
    checkDependencies: (resource, inputs) => checkDependencies(dependencies, resource, inputs, settings),
    findDependants: dependantsFinder(dependencies),
    showsInstall,
    asksForReinstall: ({ spec }) => valueAt(spec, ['upgrade', 'chartNameChangeStrategy']) === 'Reinstall',
    mayAdopt,
    observe,
    status,
    async report(resource, state, inputs, kube) {
      // Neither may act on a source that the release has not been allowed to read.
      if (state.hold || state.deleting || state.failure?.step === 'access' || state.failure?.step === 'spec') return;
      await updateGeneratedChart(resource, { inputs, settings }, kube);
      await reportSources(resource, state, inputs, kube);
    },
    events: eventsOf,
    afterUninstall: deleteGeneratedChart,
  };
}

function manages({ labels }: ObjectMeta, ownsCrd: boolean): boolean {
  const managed = labels?.['helmq.dev/managed'];
  return managed === 'true' || (ownsCrd && managed !== 'false');
}
