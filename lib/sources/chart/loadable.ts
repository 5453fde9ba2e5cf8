import { mebibyte, permanent } from '../errors.ts';
import type { ChartFile } from './archive.ts';

export const maxFileBytes = 5 * mebibyte;
const maxChartBytes = 100 * mebibyte;
const advice = "if the chart does not need it, list it in the chart's .helmignore";

/** Helm refuses such an archive with only "unable to load chart archive". Of a packaged subchart it gives the reason. */
export function refuseUnloadable(files: ChartFile[]): void {
  for (const { path, data } of files) {
    const file = `the file ${JSON.stringify(path)}`;
    if (data.length > maxFileBytes) {
      throw permanent(`${file} takes ${Math.ceil(data.length / 1024)} KiB, past Helm's limit of 5 MiB; ${advice}`);
    }
    if (path.startsWith('..')) throw permanent(`Helm takes ${file} to lie outside the chart; ${advice}`);
  }
  if (files.reduce((sum, { data }) => sum + data.length, 0) >= maxChartBytes) {
    throw permanent("the unpacked chart is past Helm's limit of 100 MiB");
  }
}
