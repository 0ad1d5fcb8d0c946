//! An ahead-of-time compiler from dex to the OAT files of Android 4.4.
