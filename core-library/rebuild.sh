#!/bin/sh
# Rebuilds core.dex from java/, then the boot image from core.dex. Needs javac and dx.
set -eu
cd "$(dirname "$0")"
classes=$(mktemp -d)
trap 'rm -r "$classes"' EXIT
find java -name '*.java' -exec javac -nowarn -Xlint:none -source 7 -target 7 -bootclasspath java -d "$classes" {} +
dx --dex --core-library --output=core.dex "$classes"
cargo run -p oatmill-simulator -- boot-image .
