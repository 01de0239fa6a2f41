// Prints c2pa-ts's verdict on each file named, as one JSON list.
import "reflect-metadata";
import { readFile } from "node:fs/promises";
import { createAsset } from "@trustnxt/c2pa-ts/asset";
import { SuperBox } from "@trustnxt/c2pa-ts/jumbf";
import { ManifestStore } from "@trustnxt/c2pa-ts/manifest";

async function verdict(path) {
  const asset = await createAsset(await readFile(path));
  const store = ManifestStore.read(SuperBox.fromBuffer(await asset.getManifestJUMBF()));
  const { isValid, statusEntries } = await store.validate(asset);
  const failed = statusEntries.filter((entry) => !entry.success);
  return { valid: isValid, failures: failed.map((entry) => entry.code) };
}

console.log(JSON.stringify(await Promise.all(process.argv.slice(2).map(verdict))));
