"""Tests and measures oatmill on a real Android 4.4 system, by way of stock-art."""
