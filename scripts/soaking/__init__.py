"""Holds one mount under heavy, mixed and rude use, and checks every byte."""
