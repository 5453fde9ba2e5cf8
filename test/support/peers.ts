import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { superviseProcesses } from '../../lib/sandbox/processes.ts';
import { eventually } from './eventually.ts';

/** The path of something that is built outside this project. See docs/development.md. */
export function peerPath(
  name:
    | 'HELM_OPERATOR'
    | 'K3S_HELM_CONTROLLER'
    | 'KLIPPER_ENTRY'
    | 'RCLONE'
    | 'REVIEW_CHARTS'
    | 'ONEDR0P_HOME_OPS'
    | 'BILLIMEK_GITOPS'
    | 'FLUX_NOTIFICATION_CONTROLLER'
    | 'FLUX_NOTIFICATION_CRDS',
): string {
  const path = process.env[`HELMQ_${name}`];
  assert.ok(path, `set HELMQ_${name}: docs/development.md says to what`);
  return path;
}

/** Starts a controller with no environment but `variables`, and resolves once its log has `started`. */
export async function startPeer(program: string, args: string[], variables: Record<string, string>, started: string) {
  const processes = superviseProcesses(variables);
  const { directory, failed, stop } = processes;
  const log = () => readFileSync(join(directory, 'env.log'), 'utf8');
  try {
    processes.start('env', [`HOME=${directory}`, `TMPDIR=${directory}`, program, ...args]);
    await eventually(() => failed.aborted || log().includes(started), 180_000);
    failed.throwIfAborted();
    return { log, stop };
  } catch (error) {
    await stop();
    throw error;
  }
}
