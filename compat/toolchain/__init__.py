"""Compilers that suit a release and its archs, behind the job cap and sccache."""
