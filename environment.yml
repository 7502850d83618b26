# micromamba create -f environment.yml && micromamba run -n fairlab pip install --no-deps --editable .
name: fairlab
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11
  - pip
  - bokeh>=3.8,<4
  - chardet>=7.4.3,<8
  - holoviews>=1.23.2,<2
  - ipywidgets>=8.1,<9
  - jinja2>=3.1,<4
  - jupyter_bokeh>=4,<5
  - jupyterlab>=4.4,<5
  - lazy-loader>=0.4,<1
  - markupsafe>=2.1,<4
  - numpy>=2,<3
  - pandas>=3.0.1,<4
  - panel>=1.9.6,<1.10
  - param>=2.3,<3
  - pot>=0.9.5,<1
  - psutil>=5.9
  - pyarrow>=21
  - python-calamine>=0.6.1,<1
  - pytorch-cpu>=2.6,<3
  - scikit-learn>=1.7,<2
  - scipy>=1.14,<2
  - threadpoolctl>=3.2,<4
  - tornado>=6.3,<7
  - tqdm>=4.66,<5
  # For the tests
  - nbval
  - openpyxl
  - pytest
  - pip:
      # Not on conda-forge
      - clevercsv>=0.8,<1
