import { releaseView, titleOf } from '../inspect/release-view.ts';
import type { Done } from '../operate/order.ts';
import { plainText } from '../util/text.ts';
import { naming, remarkOn } from './output.ts';
import { print } from './terminal.ts';

export function dryRunSuffix(dryRun: boolean | undefined): string {
  return dryRun ? ' (dry run)' : '';
}

/** A line for each release. One that was refused goes to standard error, and makes the exit code 1. */
export function printSteps(steps: Done[], dryRun?: boolean, cluster?: string): void {
  for (const { found, outcome, isRefused } of steps) {
    const line = `${titleOf(releaseView(found))} ${outcome}`;
    if (!isRefused) print(plainText(naming(cluster, line + dryRunSuffix(dryRun))));
    else remarkOn(cluster, 'error', line);
    if (isRefused) process.exitCode = 1;
  }
  warnOfEvents(steps, cluster);
}

export function warnOfEvents(steps: Pick<Done, 'eventFault'>[], cluster?: string): void {
  const fault = steps.find(({ eventFault }) => eventFault)?.eventFault;
  if (fault) remarkOn(cluster, 'warning', `the order stands, but cannot leave its Event: ${fault}`);
}
